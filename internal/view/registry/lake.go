package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/frazil-io/frazil/internal/lake/bucket"
)

const (
	lakeDir = "_frazil/views"
	// keptRecords is how many records stay in the lake. A writer that is further behind
	// than this finds its number free again, so each write checks that it was not.
	keptRecords = 16
)

var errRaced = errors.New("another gateway has changed the views first")

// lakeRecords are numbered objects, of which the highest counts. Only one writer can create each number.
type lakeRecords struct{ bucket bucket.Bucket }

func keyOf(number uint64) string { return fmt.Sprintf("%s/%020d.json", lakeDir, number) }

// numbers returns those of the stored records, in order.
func (l *lakeRecords) numbers(ctx context.Context) (numbers []uint64, err error) {
	keys, err := l.bucket.List(ctx, lakeDir)
	for key := range keys {
		if number, err := strconv.ParseUint(strings.TrimSuffix(path.Base(key), ".json"), 10, 64); err == nil {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

// latest returns an empty record if the lake has none. It does not read a record that has the number of known.
func (l *lakeRecords) latest(ctx context.Context, known *record) (*record, error) {
	numbers, err := l.numbers(ctx)
	if err != nil || len(numbers) == 0 {
		return &record{}, err
	}
	last := numbers[len(numbers)-1]
	if last == known.Number {
		return known, nil
	}
	text, err := bucket.Read(ctx, l.bucket, keyOf(last))
	if err != nil {
		return nil, err
	}
	found, err := decode(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", keyOf(last), err)
	}
	return found, nil
}

// create stores a record, and removes the oldest. Its error is errRaced if the number was taken.
func (l *lakeRecords) create(ctx context.Context, number uint64, text []byte) error {
	err := l.bucket.Create(ctx, keyOf(number), text)
	if errors.Is(err, fs.ErrExist) { // the store's client may have sent the request twice
		var stored []byte
		if stored, err = bucket.Read(ctx, l.bucket, keyOf(number)); err == nil && !bytes.Equal(stored, text) {
			return errRaced
		}
	}
	if err != nil {
		return err
	}
	numbers, err := l.numbers(ctx)
	if err != nil {
		return err
	}
	for _, other := range numbers {
		switch {
		case other >= number+keptRecords:
			return errors.New("other gateways have made many changes meanwhile")
		case other+keptRecords <= number:
			_ = l.bucket.Delete(ctx, keyOf(other)) // the next write tries again
		}
	}
	return nil
}
