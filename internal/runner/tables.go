package runner

import (
	"context"
	"strings"

	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// Tables passes each request to its table's runner. It is a table.Source. Names are matched in lower case.
// Any error may wrap table.ErrNoTable, or table.ErrNotOwner for a table that does not run here.
type Tables struct {
	roster    *roster
	discovery *discovery
}

// Known returns the names of all tables, wherever they run. It sends no request.
func (t Tables) Known() []string {
	return t.roster.names(func(e entry) bool { return e.isServed })
}

// Names implements table.Source.
func (t Tables) Names(ctx context.Context) []string {
	_ = t.discovery.refreshForUser(ctx) // during an outage, the known tables are all there is
	return t.Known()
}

// SourceOf returns the source that feeds the table, or "" if there is no such table.
func (t Tables) SourceOf(name string) string {
	source, _ := t.roster.lookUp(name)
	return source
}

// Ready returns nil if the table runs here, and a request for it would get an answer or a reason.
func (t Tables) Ready(ctx context.Context, name string) error {
	r, err := t.discovery.find(ctx, name)
	if err == nil && !r.canAnswer() {
		r.health.wakeFeed.Send() // it may be waiting for its turn to start
		return table.ErrNotOwner
	}
	return err
}

// Load implements table.Source.
func (t Tables) Load(ctx context.Context, name string) (table.Loaded, error) {
	r, err := t.discovery.find(ctx, name)
	if err != nil {
		return table.Loaded{}, err
	}
	return r.reads.load(ctx)
}

// Recent implements table.Source.
func (t Tables) Recent(ctx context.Context, name string) (table.Loaded, error) {
	r, err := t.discovery.find(ctx, name)
	if err != nil {
		return table.Loaded{}, err
	}
	return r.reads.recent(ctx)
}

// Peek implements table.Source.
func (t Tables) Peek(ctx context.Context, name string, at table.Moment) (table.Loaded, error) {
	r, err := t.discovery.find(ctx, name)
	if err != nil {
		return table.Loaded{}, err
	}
	return r.reads.peek(at)
}

// Table implements table.Source.
func (t Tables) Table(name string) (*table.Reader, bool) {
	if _, r := t.roster.lookUp(strings.ToLower(name)); r != nil {
		return r.reads.servable()
	}
	return nil, false
}

// Statuses describes every table that runs here, and then every source
// that has no table because its name is taken. It sends no request.
func (t Tables) Statuses() []status.Table {
	statuses := []status.Table{}
	for _, r := range t.roster.runners() {
		statuses = append(statuses, r.reporter.status())
	}
	return append(statuses, t.discovery.clashStatuses()...)
}

// Status describes one table.
func (t Tables) Status(ctx context.Context, name string) (status.Table, error) {
	r, err := t.discovery.find(ctx, name)
	if err != nil {
		return status.Table{}, err
	}
	return r.reporter.status(), nil
}

// Verify waits for the table to catch up, and compares it with its files and its source.
func (t Tables) Verify(ctx context.Context, name string) (status.Verdict, error) {
	r, err := t.discovery.find(ctx, name)
	if err != nil {
		return status.Verdict{}, err
	}
	return r.verify(ctx)
}

// Roll waits for the table to catch up, and uploads it to the lake. A stale table is uploaded as it is.
func (t Tables) Roll(ctx context.Context, name string) error {
	r, err := t.discovery.find(ctx, name)
	if err != nil {
		return err
	}
	return r.roll(ctx)
}

// AcceptGap lets a table go on past the records that it lost, marked incomplete.
func (t Tables) AcceptGap(ctx context.Context, name string) error {
	r, err := t.discovery.find(ctx, name)
	if err != nil {
		return err
	}
	return r.acceptGap(ctx)
}

// MarkComplete clears a table's mark incomplete.
func (t Tables) MarkComplete(ctx context.Context, name string) error {
	r, err := t.discovery.find(ctx, name)
	if err != nil {
		return err
	}
	return r.markComplete(ctx)
}

// Rebuild empties a table, which then reads its source again. Unless it is
// forced, it refuses to drop rows that the source no longer has.
func (t Tables) Rebuild(ctx context.Context, name string, force bool) error {
	r, err := t.discovery.find(ctx, name)
	if err != nil {
		return err
	}
	return r.rebuild(ctx, force)
}
