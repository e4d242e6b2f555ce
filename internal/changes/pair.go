package changes

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/frazil-io/frazil/internal/chunk"
	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
)

// side is the rows that a commit took from live, or those that it gave.
type side struct {
	parts []table.Part
	seqs  chunk.Seqs
}

// change is an insert if it has no row before, and a delete if it has none after.
type change struct{ before, after column.Ref }

// identity pairs two rows. It is a key, or the seq of a row that must be paired with itself.
type identity struct {
	key string
	seq int64
}

func identify(ref column.Ref, bySeq bool) identity {
	if keys := ref.Rows.System(schema.KeyID).(*array.String); keys.IsValid(ref.I) && !bySeq {
		return identity{key: keys.Value(ref.I)}
	}
	return identity{seq: ref.Rows.Seqs()[ref.I]}
}

// sendPaired sends what the filter lets through of both sides. It holds the rows
// that came only if some went too, and one commit's are few enough for that.
func (s *stream) sendPaired(ctx context.Context, columns *schema.Schema, gone, come side) error {
	shape, err := s.shapeOf(columns)
	if err != nil {
		return err
	}
	send := func(changes []change) error {
		if len(changes) == 0 {
			return nil
		}
		return s.send(shape.batch(changes))
	}
	var (
		held   [][]column.Ref
		places = map[identity]*column.Ref{}
		bySeq  = !gone.seqs.And(come.seqs).IsZero()
	)
	err = s.eachRun(ctx, shape, come, shape.readsAfter, func(refs []column.Ref) error {
		if gone.seqs.IsZero() {
			return send(inserts(refs))
		}
		held = append(held, refs)
		for i, ref := range refs {
			places[identify(ref, bySeq)] = &refs[i]
		}
		return nil
	})
	if err != nil {
		return err
	}
	err = s.eachRun(ctx, shape, gone, shape.readsBefore, func(refs []column.Ref) error {
		changes := make([]change, len(refs))
		for i, ref := range refs {
			if changes[i].before = ref; len(places) > 0 {
				if after := places[identify(ref, bySeq)]; after != nil {
					changes[i].after, *after = *after, column.Ref{}
				}
			}
		}
		return send(changes)
	})
	for _, refs := range held {
		if err == nil {
			err = send(inserts(refs))
		}
	}
	return err
}

func inserts(refs []column.Ref) []change {
	changes := make([]change, 0, len(refs))
	for _, ref := range refs {
		if ref.Rows != nil {
			changes = append(changes, change{after: ref})
		}
	}
	return changes
}

// eachRun calls do with the rows of each run that pass the filter.
func (s *stream) eachRun(ctx context.Context, shape *shape, of side, pick func(*schema.Schema) chunk.Pick, do func([]column.Ref) error) error {
	for i, p := range of.parts {
		for rows, err := range s.table.Read(of.parts[i:i+1], of.seqs, pick(p.Schema)) {
			if err = errors.Join(err, ctx.Err()); err == nil {
				err = do(shape.passing(&rows))
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
