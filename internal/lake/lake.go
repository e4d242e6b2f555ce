// Package lake keeps a copy of each table in the user's bucket, and publishes
// ordinary Iceberg tables over it. docs/format.md has the layout and the steps of a roll.
package lake

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/frazil-io/frazil/internal/lake/bucket"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// FormatVersion is the version of the lake that this build writes. It refuses a later one.
const FormatVersion = 2

const (
	identityKey = "_frazil/lake.json"
	namesDir    = "_frazil/names"
	// rollsAtOnce bounds the memory and the connections of uploads.
	rollsAtOnce = 4
	readsAtOnce = 32
)

// Options are the parts that a Lake works with.
type Options struct {
	Bucket bucket.Bucket
	// Location is the bucket's URL, with no slash at its end.
	Location string
	// Catalog is nil if the cold tables are registered nowhere.
	Catalog *Catalog
	// ID is the id of the data directory. A new lake takes it.
	ID         string
	CacheBytes int64
	Now        func() time.Time
}

// Lake is a bucket of tables. It is safe for concurrent use.
type Lake struct {
	Options
	turns chan struct{}
	met   atomic.Bool // its identity has been read
}

// New returns the lake. It sends no request.
func New(o Options) *Lake { return &Lake{Options: o, turns: make(chan struct{}, rollsAtOnce)} }

type identity struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
}

// Identify returns the id of the data directory that the lake began with.
// It marks an empty bucket as a lake.
func (l *Lake) Identify(ctx context.Context) (string, error) {
	proposal, _ := json.Marshal(identity{FormatVersion, l.ID})
	text, err := l.Settle(ctx, identityKey, proposal)
	var found identity
	if err == nil {
		err = json.Unmarshal(text, &found)
	}
	if err == nil {
		err = checkFormat(found.Format)
	}
	l.met.Store(err == nil)
	return found.ID, err
}

func checkFormat(found int) error {
	if found < 1 || found > FormatVersion {
		return fmt.Errorf("the lake has format %d and this frazil reads format %d: run a newer frazil", found, FormatVersion)
	}
	return nil
}

var errUnconditional = errors.New("the store ignores conditional writes (If-None-Match), so two gateways could overwrite each other: upgrade it, or choose another")

// Settle returns an object that is written once. The first to ask proposes its bytes.
func (l *Lake) Settle(ctx context.Context, key string, proposal []byte) ([]byte, error) {
	settled, err := bucket.Read(ctx, l.Bucket, key)
	if !errors.Is(err, fs.ErrNotExist) {
		return settled, err
	}
	for range 2 {
		if err = l.Bucket.Create(ctx, key, proposal); errors.Is(err, fs.ErrExist) {
			return bucket.Read(ctx, l.Bucket, key)
		} else if err != nil {
			return nil, err
		}
	}
	return nil, errors.Join(errUnconditional, l.Bucket.Delete(ctx, key))
}

// Topics returns the topic of each table that the lake may hold, by the table's
// name. It does not ask for those that are known.
func (l *Lake) Topics(ctx context.Context, known map[string]string) (map[string]string, error) {
	keys, err := l.Bucket.List(ctx, namesDir)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	topics := map[string]string{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readsAtOnce)
	for key := range keys {
		name, ok := strings.CutSuffix(path.Base(key), nameSuffix)
		if !ok {
			continue
		}
		group.Go(func() (err error) {
			topic := []byte(known[name])
			if len(topic) == 0 {
				topic, err = bucket.Read(ctx, l.Bucket, key)
			}
			mu.Lock()
			defer mu.Unlock()
			topics[name] = string(topic)
			return err
		})
	}
	return topics, group.Wait()
}

const nameSuffix = ".topic" // with the longest name, it is the longest that a file may have

func nameKey(name string) string { return namesDir + "/" + name + nameSuffix }

// ownPrefix starts the name of every data file and manifest that a table writes.
func ownPrefix(t *table.Table) string { return fmt.Sprintf("frazil-%.8s-", t.UUID()) }

func viewDir(v table.Namespace, name string) string { return v.String() + "/" + name }

// chunkKey puts a chunk within the cold table that it is current in, since
// catalogs vend credentials for one location. The log shares those files.
func chunkKey(t *table.Table, c *chunk.Chunk) string {
	return fmt.Sprintf("%s/data/%s%d-%08x.parquet", viewDir(table.CurrentNamespace(c.Op), t.Name()), ownPrefix(t), c.ID, c.Checksum)
}

// OpenChunk is a table.Remote.
func (l *Lake) OpenChunk(
	ctx context.Context, t *table.Table, c *chunk.Chunk, offset, length int64,
) (io.ReadCloser, error) {
	return l.Bucket.Open(ctx, chunkKey(t, c), offset, length) // the bucket ends a call that stalls
}
