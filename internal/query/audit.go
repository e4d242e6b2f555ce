package query

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/frazil-io/frazil/internal/table"
)

const (
	// linesPerMinute bounds, for each caller and table, the lines of queries that scan no chunk.
	// There may be tens of thousands of those a second.
	linesPerMinute = 100
	maxAudited     = 4096
)

// auditor records what queries were given. Their text may hold values, and is left out.
type auditor struct {
	log *slog.Logger

	mu      sync.Mutex
	minutes *simplelru.LRU[[2]string, *minute]
}

// minute counts the queries of one caller and table that scan no chunk.
type minute struct {
	start   time.Time
	queries int
}

func newAuditor(log *slog.Logger) *auditor {
	minutes, _ := simplelru.NewLRU[[2]string, *minute](maxAudited, nil) // it fails only for a size below 1
	return &auditor{log: log, minutes: minutes}
}

func (a *auditor) write(ctx context.Context, r *Request, t *namedTable, snapshot uint64, details ...slog.Attr) {
	a.log.LogAttrs(ctx, slog.LevelInfo, "audit", append([]slog.Attr{
		slog.String("event", "sql"), slog.String("caller", r.Caller.Name()), slog.String("from", r.From),
		slog.String("table", t.namespace.String()+"."+t.table), slog.Uint64("snapshot", snapshot),
	}, details...)...)
}

// recordScan records that a query was given some of a source's chunks.
func (a *auditor) recordScan(ctx context.Context, r *Request, s *source, given []table.Part) {
	a.write(ctx, r, s.namedTable, s.Snapshot.ID,
		slog.Int("chunks", len(given)), slog.Int("skipped", len(s.parts())-len(given)))
}

// recordQuick records that a query was answered by an index or from the cache. by says which.
func (a *auditor) recordQuick(ctx context.Context, r *Request, t *namedTable, snapshot uint64, by string) {
	if r.isForwarded {
		return // the node that knows the caller records it
	}
	isDue, unlogged := a.count([2]string{r.Caller.Name(), t.table})
	if !isDue {
		return
	}
	details := []slog.Attr{slog.Int("chunks", 0), slog.String("by", by)}
	if unlogged > 0 {
		details = append(details, slog.Int("unlogged", unlogged))
	}
	a.write(ctx, r, t, snapshot, details...)
}

// count reports whether a query gets a line. If it starts a minute, unlogged is how many of the last one got none.
func (a *auditor) count(key [2]string) (isDue bool, unlogged int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	m, ok := a.minutes.Get(key)
	if !ok {
		m = &minute{}
		a.minutes.Add(key, m)
	}
	if time.Since(m.start) >= time.Minute {
		unlogged = max(m.queries-linesPerMinute, 0)
		*m = minute{start: time.Now()}
	}
	m.queries++
	return m.queries <= linesPerMinute, unlogged
}
