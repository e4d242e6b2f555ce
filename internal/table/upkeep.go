package table

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// Maintain does the most pressing piece of the table's upkeep, and reports
// whether there was any. Call it again until there is none.
//
// While the table is catching up, rows that compaction would copy are about to
// die anyway, so it tolerates more dead ones.
func (t *Table) Maintain(ctx context.Context, catchingUp bool) (bool, error) {
	t.replacing.Lock()
	defer t.replacing.Unlock()

	if expired, err := t.expire(); expired || err != nil {
		return expired, err
	}
	began, head := t.now(), t.Head()
	if retired, err := t.retire(head); retired || err != nil {
		return retired, err
	}
	j, ok := t.plan(head, catchingUp)
	if !ok {
		t.abandon(nil) // a quiet table has no next commit to remove its unwanted files
		return false, nil
	}
	return true, t.run(ctx, j, head.Schema, began)
}

// MaintainEvery returns how often to call Upkeep for what only time makes due.
func (o Options) MaintainEvery() time.Duration {
	const shortest, longest = 10 * time.Millisecond, time.Minute
	return min(max(min(o.History, o.LogRetention, cmp.Or(o.Retention, o.History))/16, shortest), longest)
}

// retention returns how long the view keeps a row, or zero for good.
func (t *Table) retention(s *Snapshot, v Namespace) time.Duration {
	switch {
	case v == Rejected || s.Decoding.Mode == schema.Append:
		return t.options.Retention
	case v == Live:
		return 0
	default:
		return t.options.LogRetention
	}
}

// retire drops the chunks whose newest row has passed its retention.
func (t *Table) retire(head *Snapshot) (bool, error) {
	var (
		c          commit
		due        bool
		lastDelete uint64
	)
	for v := range Namespace(Namespaces) {
		retention := t.retention(head, v)
		limit := t.now().Add(-retention).UnixMilli()
		for _, p := range head.Lists[v].Parts {
			if retention == 0 || p.NewestMillis > limit {
				continue
			}
			due, c.removed[v] = true, append(c.removed[v], p.ID)
			if v == Deleted {
				lastDelete = p.Seqs.Max()
			}
		}
	}
	if !due {
		return false, nil
	}
	err := t.commit(ExpireRows, &c, nil)
	if err == nil && lastDelete > 0 {
		t.forgotten.Store(lastDelete)
	}
	return true, err
}

// job replaces neighbouring chunks of one op with one chunk, in some views.
// It leaves out the rows that its parts say are dead.
type job struct {
	cause Cause
	views []Namespace
	parts []Part
}

func (t *Table) run(ctx context.Context, j job, s *schema.Schema, began time.Time) error {
	out, err := t.join(ctx, j.parts, s, nil)
	if err != nil {
		return err
	}
	var c commit
	if !slices.Contains(j.views, Log) {
		c.purgedMillis = began.UnixMilli()
	}
	for _, v := range j.views {
		for _, p := range j.parts {
			c.removed[v] = append(c.removed[v], p.ID)
		}
		if out != nil {
			c.added[v] = []*chunk.Chunk{out}
		}
	}
	if err = t.commit(j.cause, &c, nil); err != nil {
		t.abandon(c.chunks())
	}
	return err
}

// join writes the rows of the parts that are not dead as one chunk under s.
// It returns nil if there are none. convert may be nil.
func (t *Table) join(
	ctx context.Context, parts []Part, s *schema.Schema, convert column.Conversion,
) (*chunk.Chunk, error) {
	var alive []Part
	for _, p := range parts {
		if p.SupersededRows() == p.Rows {
			continue
		}
		// A copy would give damaged bytes a good checksum.
		if err := t.CheckChunk(p.ID); err != nil {
			return nil, err
		}
		alive = append(alive, p)
	}
	if len(alive) == 0 {
		return nil, nil
	}
	out, err := t.writeChunk(alive[0].Op, s, func(yield func(column.Rows, error) bool) {
		for rows, err := range until(ctx, t.Scan(alive, nil)) {
			if err == nil && convert != nil {
				rows, err = rows.CastWith(s, convert)
			}
			if !yield(rows, err) {
				return
			}
		}
	})
	if err != nil {
		return nil, err
	}
	out.OldestMillis, out.NewestMillis = alive[0].OldestMillis, alive[len(alive)-1].NewestMillis
	return out, nil
}

// until yields the rows until the context ends, and then its error.
func until(ctx context.Context, all iter.Seq2[column.Rows, error]) iter.Seq2[column.Rows, error] {
	return func(yield func(column.Rows, error) bool) {
		for rows, err := range all {
			if err == nil {
				err = ctx.Err()
			}
			if !yield(rows, err) || err != nil {
				return
			}
		}
	}
}
