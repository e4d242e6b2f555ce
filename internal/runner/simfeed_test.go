package runner_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/clock"
	"github.com/frazil-io/frazil/internal/table"
)

// record sets a key to a value that no other record has, or deletes it if the value is zero.
type record struct {
	key, value int
	// term is its log's when it was written. With its offset it names the record, and all before it.
	term int32
}

// logState is a source at one moment. It is never changed.
type logState struct {
	// records has those before start too, for the model.
	records []record
	start   int64
	// term rises each time that the log loses its end.
	term int32
}

func (s logState) end() int64 { return int64(len(s.records)) }

// holds reports whether the log still has the history that led to the position.
func (s logState) holds(at table.Position) bool {
	return at.Offset == 0 || at.Offset <= s.end() && s.records[at.Offset-1].term == at.LeaderEpoch
}

func (s logState) positionAt(offset int64) table.Position {
	if offset == 0 {
		return table.Position{}
	}
	return table.Position{Offset: offset, LeaderEpoch: s.records[offset-1].term}
}

// source is a log of one partition, which can lose its beginning and its end.
type source struct {
	// observed has the log as it was at some times, in order. Only the steps use it.
	observed []observation
	mu       sync.Mutex
	// terms has the log as it last was in each term.
	terms   []logState
	changed chan struct{}
}

func newSource() *source { return &source{terms: []logState{{}}, changed: make(chan struct{})} }

func (s *source) watch() (logState, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.terms[len(s.terms)-1], s.changed
}

func (s *source) state() logState {
	state, _ := s.watch()
	return state
}

type observation struct {
	at    time.Time
	state logState
}

func (s *source) observe(now time.Time) { s.observed = append(s.observed, observation{now, s.state()}) }

// stateAt returns the log as it was last observed before the time.
func (s *source) stateAt(at time.Time) (state logState) {
	for _, o := range s.observed {
		if o.at.Before(at) {
			state = o.state
		}
	}
	return state
}

func (s *source) change(edit func(*logState)) {
	next := s.state()
	next.records = slices.Clip(next.records)
	edit(&next)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.terms = append(s.terms[:next.term], next)
	close(s.changed)
	s.changed = make(chan struct{})
}

// valuesBetween is the model: the last value of each key, in the records from an offset up to a position.
func (s *source) valuesBetween(from int64, to table.Position) map[int]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	values := map[int]int{}
	for _, r := range s.terms[to.LeaderEpoch].records[from:to.Offset] {
		values[r.key] = r.value
	}
	return values
}

// jumpTo moves a progress past a gap. For the model, it notes in a field that the
// runner only carries along where the table has read on from, plus one.
func jumpTo(p *table.Progress, at table.Position) {
	p.Positions, p.Unavailable = []table.Position{at}, at.Offset+1
}

// simFeed implements feed.Feed over a source, through a network that fails.
type simFeed struct {
	feed.Corrector // of which the simulation needs only CheckCorrection

	process *process
	name    string
	source  *source
	table   feed.Table
	maskID  string
	// checkedTerm is the log's at the last check.
	checkedTerm atomic.Int32
}

func (f *simFeed) CheckCorrection(*table.Snapshot) (string, error) { return "", errors.ErrUnsupported }

func (f *simFeed) fetch(ctx context.Context, what string) (state logState, err error) {
	err = f.process.call(ctx, toSource, f.name+" "+what, func() error {
		state = f.source.state()
		return nil
	})
	if err != nil {
		return state, &feed.Fault{Cause: status.Kafka, Message: err.Error(), IsOutage: errors.Is(err, errOutage)}
	}
	return state, nil
}

func (f *simFeed) Check(ctx context.Context) (feed.Plan, error) {
	askedAt, head := f.process.clock.Now(), f.table.Head()
	state, err := f.fetch(ctx, "check")
	if err != nil {
		return nil, err
	}
	f.checkedTerm.Store(state.term)
	return &simPlan{feed: f, askedAt: askedAt, state: state, head: head}, nil
}

func (f *simFeed) End(ctx context.Context) (feed.End, error) {
	askedAt := f.process.clock.Now()
	state, err := f.fetch(ctx, "end")
	if err != nil {
		return feed.End{}, err
	}
	if state.term != f.checkedTerm.Load() {
		f.table.RequestRevalidation()
	}
	return feed.End{AskedAt: askedAt, Offsets: []int64{state.end()}}, nil
}

func (f *simFeed) Reached(p table.Progress, end feed.End) bool { return feed.Covers(p, end.Offsets) }

func (f *simFeed) Retention(ctx context.Context, _ table.Progress) (feed.Retention, error) {
	state, err := f.fetch(ctx, "retention")
	return feed.Retention{Oldest: []int64{state.start}, Lasts: time.Hour}, err
}

func (f *simFeed) CheckRestore(context.Context, table.Progress) error {
	f.process.beginClaim(f.name)
	return nil
}

func (f *simFeed) Outage() *feed.Fault { return f.process.Outage() }

func (f *simFeed) Describe(*table.Snapshot) feed.Description { return feed.Description{} }

func (f *simFeed) Heal(context.Context) {}

func (f *simFeed) Monitor(ctx context.Context) {
	defer f.process.runAlone(f.name + " monitor")()
	for clock.Wait(ctx, f.process.clock, pollEvery, nil) {
		askedAt := f.process.clock.Now()
		if state, err := f.fetch(ctx, "poll"); err == nil {
			f.table.RecordEnd(feed.End{AskedAt: askedAt, Offsets: []int64{state.end()}})
		}
	}
}

func (f *simFeed) Verify(ctx context.Context, _ bool) (status.Verdict, error) {
	_, err := f.fetch(ctx, "verify")
	return status.Verdict{}, err
}

type simPlan struct {
	feed    *simFeed
	askedAt time.Time
	state   logState
	head    *table.Snapshot
}

func (p *simPlan) End() feed.End {
	return feed.End{AskedAt: p.askedAt, Offsets: []int64{p.state.end()}}
}

func (p *simPlan) Retention() feed.Retention {
	return feed.Retention{Oldest: []int64{p.state.start}, Lasts: time.Hour}
}

func (p *simPlan) Start() table.Progress {
	start := table.Progress{Source: p.feed.name, Positions: []table.Position{{}}}
	if p.state.start > 0 {
		jumpTo(&start, p.state.positionAt(p.state.start))
		start.Gaps, start.GapSeq = []string{"the log has lost its beginning"}, table.NoRowBeforeGap
	}
	return start
}

func (p *simPlan) Resume() (table.Progress, *feed.Loss) {
	if p.head == nil {
		return p.Start(), nil
	}
	progress := p.head.Progress.Clone()
	at := progress.Positions[0]
	jumpTo(&progress, p.state.positionAt(p.state.start))
	switch {
	case !p.state.holds(at):
		evidence := p.head.Progress.Clone()
		evidence.Positions[0].Lost = 1
		return progress, &feed.Loss{Cause: status.Truncated, Gaps: []string{"the log has lost its end"}, Evidence: &evidence}
	case at.Offset < p.state.start:
		return progress, &feed.Loss{Cause: status.Gap, Gaps: []string{"the log has dropped unread records"}}
	}
	return p.head.Progress.Clone(), nil
}

func (p *simPlan) OtherLosses(context.Context, *table.Header) (string, error) { return "", nil }

func (p *simPlan) RowsNotInSource(context.Context) (string, error) {
	if _, loss := p.Resume(); loss != nil || p.state.start > 0 {
		return "some rows", nil
	}
	return "", nil
}

func (p *simPlan) CheckSettings() error { return nil }

func (p *simPlan) Run(ctx context.Context, sink feed.Sink) error {
	f, w := p.feed, sink.Writer()
	defer f.process.runAlone(f.name + " feed")()
	w.Progress, _ = p.Resume()
	moved := false
	for ctx.Err() == nil {
		sink.Report(moved)
		if err := sink.CommitIfDue(); err != nil {
			return err
		}
		moved = false
		at := w.Progress.Positions[0]
		if state, changed := f.source.watch(); state.term == p.state.term && state.end() == at.Offset {
			select {
			case <-changed:
			case <-sink.Wake():
			case <-ctx.Done():
			}
			continue
		}
		state, err := f.fetch(ctx, "fetch")
		if err != nil || state.term != p.state.term || at.Offset < state.start {
			return err // nil has it checked again
		}
		if err := f.write(ctx, w, state); err != nil {
			return err
		}
		sink.RecordEndOffset(0, state.end())
		moved = true
	}
	return nil
}

// write gives the writer the next few records.
func (f *simFeed) write(ctx context.Context, w *table.Writer, state logState) error {
	from := w.Progress.Positions[0].Offset
	var records []column.Record
	for i, r := range state.records[from:min(from+8, state.end())] {
		next := column.Record{Offset: from + int64(i), TimestampMillis: 1, Key: []byte("k" + strconv.Itoa(r.key))}
		if r.value != 0 {
			next.Value = fmt.Appendf(nil, `{"key": %d, "value": %d}`, r.key, r.value)
		}
		records = append(records, next)
	}
	decoding := w.Decoding()
	decoding.Mask = "" // the simulation's masks have only an id
	result, err := decoder.Decode(ctx, decode.State{Schema: w.Schema(), Decoding: decoding}, records, nil)
	if err != nil {
		return err
	}
	if f.process.strikes(0.01) {
		panic("a bug in the feed")
	}
	result.State.Decoding.Mask = f.maskID
	if err := w.Append(ctx, result.Batch, result.State.Decoding); err != nil {
		return err
	}
	w.Progress.Positions[0] = state.positionAt(from + int64(result.Records))
	return nil
}

var decoder, _ = decode.New(decode.Options{Mode: schema.Keyed})
