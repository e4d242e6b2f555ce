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
	// shape is that of the side's own snapshot, since a type decides what passes the filter.
	shape *shape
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
func (s *stream) sendPaired(ctx context.Context, gone, come side) error {
	send := func(changes []change) error {
		if len(changes) == 0 {
			return nil
		}
		return s.send(come.shape.batch(changes))
	}
	var (
		held   [][]column.Ref
		places = map[identity]*column.Ref{}
		bySeq  = !gone.seqs.And(come.seqs).IsZero()
	)
	err := s.eachRun(ctx, come, true, func(refs []column.Ref) error {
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
	err = s.eachRun(ctx, gone, s.Before, func(refs []column.Ref) error {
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

// eachRun calls do with the rows of each run that pass the filter. Unless they
// are wanted whole, it reads only what identifies them.
func (s *stream) eachRun(ctx context.Context, of side, whole bool, do func([]column.Ref) error) error {
	for rows, err := range s.table.Read(of.parts, of.seqs, of.shape.reads(whole)) {
		if err = errors.Join(err, ctx.Err()); err == nil {
			err = do(of.shape.passing(&rows))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
