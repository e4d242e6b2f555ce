package lake

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/frazil-io/frazil/internal/lake/bucket"
	"github.com/frazil-io/frazil/internal/table"
)

// state is all that the lake knows of a table. A table's states are numbered,
// and each is created exclusively: that write is the atomic step of a roll, and
// of a change of owner. The highest number counts.
type state struct {
	number uint64

	Format int `json:"format"`
	// Writer names one owner of one process, who can so tell a write whose reply was lost.
	Writer string `json:"writer"`
	// Epoch is the last that was claimed. Only its claimant may write the next
	// state, unless that claims another.
	Epoch uint64 `json:"epoch"`
	UUID  string `json:"uuid"`

	// Header, Table and Chunks are the snapshot of the roll at Millis.
	Millis int64         `json:"ms"`
	Header *table.Header `json:"header"`
	Table  []byte        `json:"table"`
	Chunks []string      `json:"chunks,omitzero"`

	// Cold is by view, and nil for one that was never published.
	Cold [table.Namespaces]*cold `json:"cold"`
}

const stateSuffix = ".state"

func stateDir(name string) string { return "_frazil/tables/" + name }

func stateKey(name string, number uint64) string {
	return fmt.Sprintf("%s/%016x%s", stateDir(name), number, stateSuffix)
}

// Neither constructor fails with these options.
var (
	packer, _   = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	unpacker, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
)

// listStates returns the highest number of a state, or zero, and the keys of all else in their directory.
func (l *Lake) listStates(ctx context.Context, name string) (highest uint64, others []string, err error) {
	keys, err := l.Bucket.List(ctx, stateDir(name))
	for key := range keys {
		if n, err := strconv.ParseUint(strings.TrimSuffix(path.Base(key), stateSuffix), 16, 64); err == nil && key == stateKey(name, n) {
			highest = max(highest, n)
		} else if !strings.HasPrefix(path.Base(key), bucket.TempPrefix) {
			delete(keys, key)
		}
	}
	delete(keys, stateKey(name, highest))
	return highest, slices.Sorted(maps.Keys(keys)), err
}

// errRaced means that another state was written first, perhaps by an earlier
// call that seemed to fail. Reading the latest again tells.
var errRaced = errors.New("the table's state in the lake changed meanwhile")

// latest returns the table's state, or nil if it has none. It reads no state that is known.
func (l *Lake) latest(ctx context.Context, name string, known *state) (*state, error) {
	number, _, err := l.listStates(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case known != nil && number < known.number:
		return nil, fmt.Errorf("%s/%s has gone. If that was meant, restart the gateway", l.Location, stateKey(name, known.number))
	case number == 0, known != nil && number == known.number:
		return known, nil
	}
	packed, err := bucket.Read(ctx, l.Bucket, stateKey(name, number))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errRaced
	} else if err != nil {
		return nil, err
	}
	s := &state{number: number}
	text, err := unpacker.DecodeAll(packed, nil)
	if err == nil {
		err = json.Unmarshal(text, s)
	}
	if err != nil {
		return nil, fmt.Errorf("%s/%s is damaged: %w", l.Location, stateKey(name, number), err)
	}
	return s, checkFormat(s.Format)
}

// Rolled is what the lake has of a table.
type Rolled struct {
	UUID string
	// Epoch is the last that was claimed, and Progress that of the last roll.
	Epoch    uint64
	Progress table.Progress
}

// Last returns the zero Rolled if the lake has no such table.
func (l *Lake) Last(ctx context.Context, name string) (Rolled, error) {
	s, err := l.latest(ctx, name, nil)
	if err != nil || s == nil {
		return Rolled{}, err
	}
	return Rolled{s.UUID, s.Epoch, s.Header.Progress}, nil
}

// write makes s the table's state, and returns the keys that it makes needless.
func (l *Lake) write(ctx context.Context, name string, s *state) (needless []string, err error) {
	text, err := json.Marshal(s)
	if err == nil {
		err = l.Bucket.Create(ctx, stateKey(name, s.number), packer.EncodeAll(text, nil))
	}
	if errors.Is(err, fs.ErrExist) {
		return nil, errRaced
	} else if err != nil {
		return nil, err
	}
	// Old states are removed, so a writer that slept long enough finds its number free.
	highest, needless, err := l.listStates(ctx, name)
	if err == nil && highest != s.number {
		err = errRaced
	}
	return needless, err
}
