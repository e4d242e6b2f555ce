// Package tabletest gives the tests of a table's readers a real table, fed with JSON records and no Kafka.
package tabletest

import (
	"context"
	"sync/atomic"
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
	// skew is added to the table's clock.
	skew atomic.Int64
}

// New returns an empty table. It is keyed unless the decoding says otherwise.
func New(tb testing.TB, decoding decode.Options, prefix ...string) *Source {
	s := &Source{tb: tb}
	now := func() time.Time { return time.Now().Add(time.Duration(s.skew.Load())) }
	store, err := table.OpenStore(disk.OS{}, tb.TempDir(), now)
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, store.Close()) })

	options := table.Options{
		Key: decoding.Key, Prefix: prefix, History: time.Hour, LogRetention: time.Hour, MaxSnapshots: 1000,
	}
	s.table, err = store.Create(Name, options, table.Progress{Source: Name, Positions: make([]table.Position, 1)})
	require.NoError(tb, err)
	s.writer, err = s.table.NewWriter(tb.Context(), memory.Budgets{})
	require.NoError(tb, err)
	tb.Cleanup(s.writer.Close)
	tb.Cleanup(func() { require.Zero(tb, s.table.Leases(), "a lease was not released") })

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

// SetIndex gives the table the setting index.
func (s *Source) SetIndex(paths ...string) {
	options := *s.table.Options()
	options.Index, options.BloomColumns = paths, paths
	s.table.SetOptions(options)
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

// ExpireAll lets so much time pass that the log is empty, and that every snapshot so far has expired.
func (s *Source) ExpireAll() {
	s.tb.Helper()
	last := s.table.Head().ID
	for range 3 { // compaction, then the expiry of rows, and then the expiry of those commits
		s.Maintain()
		s.skew.Add(int64(2 * time.Hour))
	}
	s.Maintain()
	_, err := s.table.AtMoment(table.Moment{ID: last})
	require.ErrorIs(s.tb, err, table.ErrNoSnapshot)
}

// ChangeMask empties the table and purges its history, as a rebuild under a new mask does. It takes no more records.
func (s *Source) ChangeMask() {
	s.tb.Helper()
	s.writer.Close()
	require.NoError(s.tb, s.table.Restart(s.writer.Progress, table.Epoch(s.table.Head().ID)+1, "another mask"))
}

// Names implements table.Source.
func (s *Source) Names(context.Context) []string { return []string{Name} }

// Table implements table.Source.
func (s *Source) Table(name string) (*table.Reader, bool) { return s.table.Reader, name == Name }

// Load implements table.Source. It returns the last commit.
func (s *Source) Load(ctx context.Context, name string) (table.Loaded, error) {
	return s.Peek(ctx, name, table.Moment{})
}

// LoadWithin implements table.Source.
func (s *Source) LoadWithin(ctx context.Context, name string, _ time.Duration) (table.Loaded, error) {
	return s.Load(ctx, name)
}

// Recent implements table.Source.
func (s *Source) Recent(ctx context.Context, name string) (table.Loaded, error) {
	return s.Load(ctx, name)
}

// AwaitKeyIndex implements table.Source.
func (s *Source) AwaitKeyIndex(context.Context, string) error { return nil }

// Peek implements table.Source.
func (s *Source) Peek(_ context.Context, name string, at table.Moment) (table.Loaded, error) {
	if name != Name {
		return table.Loaded{}, table.ErrNoTable
	}
	lease, err := s.table.LeaseAt(at)
	return table.Loaded{Lease: lease, AsOf: time.Now()}, err
}
