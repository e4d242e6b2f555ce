// Package tabletest gives the tests of a table's readers a real table, fed with JSON records and no Kafka.
package tabletest

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
)

// Name is the table's name.
const Name = "t"

// Record is a record's key and value. An empty value is a tombstone.
type Record struct{ Key, Value string }

// Source is a table.Source of one table, and that table's writer.
type Source struct {
	tb      testing.TB
	table   *table.Table
	writer  *table.Writer
	decoder *decode.Decoder
}

// New returns an empty table. It is keyed unless the decoding says otherwise.
func New(tb testing.TB, decoding decode.Options, prefix ...string) *Source {
	store, err := table.OpenStore(disk.OS{}, tb.TempDir(), time.Now)
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, store.Close()) })

	s := &Source{tb: tb}
	options := table.Options{
		Key: decoding.Key, Prefix: prefix, History: time.Hour, LogRetention: time.Hour, MaxSnapshots: 1000,
	}
	s.table, err = store.Create(Name, options, table.Progress{Source: Name, Positions: make([]table.Position, 1)})
	require.NoError(tb, err)
	s.writer, err = s.table.NewWriter(tb.Context(), memory.Budgets{})
	require.NoError(tb, err)
	tb.Cleanup(s.writer.Close)

	decoding.Compacted = decoding.Mode != schema.Append
	s.decoder, err = decode.New(decoding)
	require.NoError(tb, err)
	s.writer.Progress.CaughtUp = true
	s.Commit()
	return s
}

// WithFakeClock is synctest.Test for a test that makes tables.
func WithFakeClock(t *testing.T, test func(*testing.T)) {
	// The compressors make their channels when they are first used, and those must belong to no bubble.
	New(t, decode.Options{}).Commit(Record{Key: "k", Value: `{"n": 1}`})
	synctest.Test(t, test)
}

// Append gives the writer records, and does not commit them.
func (s *Source) Append(records ...Record) {
	s.tb.Helper()
	position := &s.writer.Progress.Positions[0]
	rest := make([]column.Record, len(records))
	for i, r := range records {
		rest[i] = column.Record{Offset: position.Offset + int64(i), Key: []byte(r.Key)}
		if r.Value != "" {
			rest[i].Value = []byte(r.Value)
		}
	}
	for len(rest) > 0 {
		state := decode.State{Schema: s.writer.Schema(), Decoding: s.writer.Decoding()}
		result, err := s.decoder.Decode(s.tb.Context(), state, rest, nil)
		require.NoError(s.tb, err)
		require.NotContains(s.tb, result.Batch.Ops, schema.Reject)
		require.NoError(s.tb, s.writer.Append(s.tb.Context(), result.Batch, result.State.Decoding))
		if r := result.Truncate; r != nil {
			require.NoError(s.tb, s.writer.Truncate(s.tb.Context(), table.Cutoff{Offset: r.Offset, Scope: r.Scope}))
		}
		rest = rest[result.Consumed():]
		s.writer.Progress.Positions[0].Offset += int64(result.Consumed())
	}
}

// Commit appends the records, and commits all that the writer has.
func (s *Source) Commit(records ...Record) {
	s.tb.Helper()
	s.Append(records...)
	require.NoError(s.tb, s.writer.Commit())
}

// Maintain merges and compacts until there is nothing left to do.
func (s *Source) Maintain() {
	s.tb.Helper()
	for more := true; more; {
		var err error
		more, err = s.table.Maintain(s.tb.Context(), false)
		require.NoError(s.tb, err)
	}
}

// Names implements table.Source.
func (s *Source) Names(context.Context) []string { return []string{Name} }

// Table implements table.Source.
func (s *Source) Table(name string) (*table.Table, bool) { return s.table, name == Name }

// Load implements table.Source. It returns the last commit.
func (s *Source) Load(ctx context.Context, name string) (table.Loaded, error) {
	return s.Peek(ctx, name, table.Moment{})
}

// Recent implements table.Source.
func (s *Source) Recent(ctx context.Context, name string) (table.Loaded, error) {
	return s.Load(ctx, name)
}

// Peek implements table.Source.
func (s *Source) Peek(_ context.Context, name string, at table.Moment) (table.Loaded, error) {
	if name != Name {
		return table.Loaded{}, table.ErrNoTable
	}
	snapshot, err := s.table.AtMoment(at)
	return table.Loaded{Table: s.table, Snapshot: snapshot, AsOf: time.Now()}, err
}
