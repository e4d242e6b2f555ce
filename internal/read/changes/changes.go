// Package changes streams the differences between successive snapshots of live.
//
// A stream holds no lock and pins no snapshot. So ingest never
// waits for one, and one that falls behind by more than history ends.
package changes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// heartbeat is how often a stream with nothing to send repeats its position.
const heartbeat = 2 * time.Second

// Request says what to stream. As JSON it is a Flight ticket.
type Request struct {
	Table string `json:"table"`
	// From is a position, or now. By default the stream starts with all current rows.
	From Position `json:"from,omitzero"`
	// Columns are by default the table's own.
	Columns []string `json:"columns,omitzero"`
	Filter  string   `json:"filter,omitzero"`
	Before  bool     `json:"before,omitzero"`
	// Follow is by default true. If not, the stream ends at the table as the request found it.
	Follow *bool `json:"follow,omitzero"`
	// Disconnect must make a send that waits for the client fail. It is called from
	// another goroutine, when the client sits on memory that other streams wait for.
	Disconnect func() `json:"-"`
}

// Position is the id of a commit, a hyphen, and the start of its table's UUID, since
// a table that is made again repeats ids. The id alone is taken too.
type Position string

// UnmarshalJSON takes a number too.
func (p *Position) UnmarshalJSON(text []byte) error {
	if string(text) != "null" {
		*p = Position(strings.Trim(string(text), `"`))
	}
	return nil
}

// Batch is some changes of one commit.
type Batch struct {
	// Fields describes Columns: _change, _kafka_key, _seq, the chosen columns, and
	// then _before if that was asked for.
	Fields  []schema.Field
	Columns []arrow.Array
	// Position is set on a batch without rows, once all changes up to it were sent.
	Position Position
	// Stale goes with a position.
	Stale string
}

// Len returns the number of changes.
func (b Batch) Len() int { return b.Columns[0].Len() }

// Arrow returns the batch's schema.
func (b Batch) Arrow() *arrow.Schema {
	fields := make([]arrow.Field, len(b.Fields))
	for i, f := range b.Fields {
		fields[i] = arrow.Field{Name: f.Name, Type: f.Type.Arrow(), Nullable: true}
	}
	return arrow.NewSchema(fields, nil)
}

// Func sends batches until the stream ends, or send fails. Its errors are those
// of table.Source, a failure.Invalid, or one that wraps table.ErrNoSnapshot. Before
// its first batch, it may also fail with memory.ErrExhausted. send must keep nothing of a batch.
type Func func(ctx context.Context, r Request, send func(Batch) error) error

// Over returns the Func that streams the source's tables.
func Over(tables table.Source, shares memory.Serving) Func {
	return func(ctx context.Context, r Request, send func(Batch) error) error {
		s := &stream{
			Request: r, tables: tables, shares: shares, loan: shares.Streams.Loan(),
			windowRows: firstWindowRows, turnWait: turnWaitTime,
		}
		defer s.loan.Release()
		s.send = func(b Batch) error {
			s.began = true
			s.loan.Watch(r.Disconnect)
			defer s.loan.StopWatching()
			return send(b)
		}
		err := s.run(ctx)
		if errors.Is(err, table.ErrNoSnapshot) || errors.Is(err, table.ErrNoChunk) {
			return fmt.Errorf("table %s has %w as position %.40s: it is older than history, was lost with its node, or never was. "+
				"Start again without a position", r.Table, table.ErrNoSnapshot, s.From)
		}
		return err
	}
}

// stream keeps its Request's From at the position that it has reached.
type stream struct {
	Request
	tables table.Source
	send   func(Batch) error
	shares memory.Serving
	loan   *memory.Loan
	// windowRows is how many rows to read next, and rowBytes the memory that each is expected to take.
	windowRows int
	rowBytes   int64
	// windowBytes is the memory of what has been read of the current window.
	windowBytes int64
	// turnWait is how long to queue for a turn. It is zero once that was in vain.
	turnWait time.Duration

	table *table.Table
	// head is the id of the commit that the request found.
	head  uint64
	began bool
	stale string
	shape *shape // of the last batch
	// sources has that of each column which the request names, apart from the system columns.
	sources map[string]string
}

func (s *stream) run(ctx context.Context) error {
	loaded, err := s.tables.Load(ctx, s.Table)
	if err != nil {
		return err
	}
	s.table, s.head, s.stale = loaded.Table, loaded.Snapshot.ID, loaded.Stale
	if err := s.check(loaded.Snapshot.Schema); err != nil {
		return err
	}
	at, err := s.start(ctx, loaded.Snapshot)
	for err == nil && (s.Follow == nil || *s.Follow || at.ID < s.head) {
		at, err = s.step(ctx, at)
	}
	return err
}

// check finds the names that the table lacks. One that has no columns yet may still get them.
func (s *stream) check(current *schema.Schema) error {
	conditions, err := parseFilter(s.Filter)
	if err != nil || len(current.Fields) == 0 {
		return err
	}
	names := slices.Clone(s.Columns)
	for _, c := range conditions {
		names = append(names, c.name)
	}
	s.sources = map[string]string{}
	for _, name := range names {
		places, err := current.FindColumns([]string{name})
		if err != nil {
			return err
		}
		if place := places[0]; place < len(current.Fields) {
			s.sources[name] = current.Fields[place].Source
		}
	}
	_, err = s.shapeOf(current)
	return err
}

// start returns the snapshot that the stream goes on from.
func (s *stream) start(ctx context.Context, head *table.Snapshot) (*table.Snapshot, error) {
	switch from := strings.ToLower(strings.TrimSpace(string(s.From))); from {
	case "":
		s.From = s.positionOf(head)
		if err := s.sendSnapshot(ctx, head); err != nil {
			return nil, err
		}
	case "now":
	default:
		digits, of, _ := strings.Cut(from, "-")
		id, err := strconv.ParseUint(digits, 10, 64)
		if err != nil || id == 0 {
			return nil, failure.Errorf(failure.Invalid, "from is %.40q: give a position that a stream sent, or now", from)
		}
		if !strings.HasPrefix(s.table.UUID(), of) {
			return nil, table.ErrNoSnapshot
		}
		if head, err = s.table.AtMoment(table.Moment{ID: id}); err != nil {
			return nil, err
		}
	}
	return head, s.reach(head, head.Schema)
}

func (s *stream) sendSnapshot(ctx context.Context, at *table.Snapshot) error {
	shape, err := s.shapeOf(at.Schema)
	if err != nil {
		return err
	}
	parts := at.Lists[table.Live].Parts
	for i, p := range parts {
		if err := s.sendPaired(ctx, side{shape: shape}, side{shape, parts[i : i+1], p.Alive()}); err != nil {
			return err
		}
	}
	return nil
}

// step sends the commit after at, or else a heartbeat, and returns where the stream is then.
func (s *stream) step(ctx context.Context, at *table.Snapshot) (*table.Snapshot, error) {
	recent, err := s.tables.Recent(ctx, s.Table)
	if err != nil {
		return nil, err
	}
	s.stale = recent.Stale
	waiting, cancel := context.WithTimeout(ctx, heartbeat)
	defer cancel()
	next, err := s.table.After(waiting, at)
	switch {
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		return at, s.reach(at, at.Schema)
	case err != nil:
		return nil, err
	}
	columns := next.Schema
	if next.Cause == table.Create { // its rows leave under the columns that they had
		columns = at.Schema
	}
	if err := s.sendCommit(ctx, at, next, columns); err != nil {
		return nil, err
	}
	return next, s.reach(next, columns)
}

// sendCommit sends the difference between two snapshots' live rows.
func (s *stream) sendCommit(ctx context.Context, from, to *table.Snapshot, columns *schema.Schema) (err error) {
	was, is := from.Lists[table.Live], to.Lists[table.Live]
	gone, come := side{parts: was.Parts}, side{parts: is.Parts}
	if gone.shape, err = s.shapeOf(from.Schema); err != nil {
		return err
	}
	if come.shape, err = s.shapeOf(columns); err != nil {
		return err
	}
	if to.Cause != table.Rewrite {
		gone.seqs, come.seqs = was.Diff(is)
		return s.sendPaired(ctx, gone, come)
	}
	// Any row may have changed its type. They are paired a few at a time.
	const rowsAtOnce = 8 << 10
	for _, p := range is.Parts {
		for alive, next := p.Alive(), uint64(0); !alive.IsZero() && next <= alive.Max(); next = gone.seqs.Max() + 1 {
			gone.seqs = chunk.SeqsOf(alive.From(next, rowsAtOnce))
			come.seqs = gone.seqs
			if err := s.sendPaired(ctx, gone, come); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *stream) positionOf(at *table.Snapshot) Position {
	return Position(fmt.Sprintf("%d-%.8s", at.ID, s.table.UUID()))
}

func (s *stream) reach(at *table.Snapshot, columns *schema.Schema) error {
	shape, err := s.shapeOf(columns)
	if err != nil {
		return err
	}
	// A Flight stream takes the columns of its first batch, which so should have rows, or be current.
	if s.From = s.positionOf(at); !s.began && at.ID < s.head {
		return nil
	}
	b := shape.batch(nil)
	b.Position, b.Stale = s.From, s.stale
	return s.send(b)
}
