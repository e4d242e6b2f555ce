package changes

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/frazil-io/frazil/internal/chunk"
	"github.com/frazil-io/frazil/internal/column"
)

// change is an insert if it has no row before, and a delete if it has none after.
type change struct {
	before, after column.Ref
	// replaces is set on an update whose row before was not read.
	replaces bool
}

// sendPaired sends what the filter lets through of both sides.
func (s *stream) sendPaired(ctx context.Context, gone, come side) error {
	defer s.loan.Release()
	if s.Before {
		if err := s.waitFor(ctx, seqBytes*min(gone.seqs.Len(), come.seqs.Len())); err != nil {
			return err
		}
	}
	p, err := s.pair(ctx, gone, come)
	if err != nil {
		return err
	}
	if s.Before {
		err = s.sendWindows(ctx, come.shape, p.replaced, func(window chunk.Seqs, done int) ([]change, error) {
			return s.readUpdates(ctx, gone.only(window), come, p.successors[done:][:window.Len()])
		})
		if err != nil {
			return err
		}
		come.seqs, p.successors = come.seqs.AndNot(p.replacing), nil
		s.loan.Release()
	}
	err = s.sendWindows(ctx, come.shape, p.deleted, func(window chunk.Seqs, _ int) ([]change, error) {
		refs, err := s.read(ctx, gone.only(window), s.Before)
		changes := make([]change, len(refs))
		for i, ref := range refs {
			changes[i].before = ref
		}
		return changes, err
	})
	if err != nil {
		return err
	}
	rest, err := s.sendRuns(ctx, come, p)
	if err != nil {
		return err
	}
	return s.sendWindows(ctx, come.shape, rest, func(window chunk.Seqs, _ int) ([]change, error) {
		refs, err := s.read(ctx, come.only(window), true)
		return p.arrived(refs), err
	})
}

// arrived returns the inserts and the updates that rows which came make.
func (p pairing) arrived(refs []column.Ref) []change {
	changes := make([]change, len(refs))
	for i, ref := range refs {
		changes[i] = change{after: ref, replaces: p.replacing.Contains(seqOf(ref))}
	}
	return changes
}

// sendRuns sends the rows of each chunk that there is the memory to keep open
// meanwhile, which takes half the work of windows. It returns the other seqs.
func (s *stream) sendRuns(ctx context.Context, come side, p pairing) (rest chunk.Seqs, err error) {
	rest = come.seqs
	if rest.Len() <= firstWindowRows*windowGrowth || s.mostWindowBytes() < maxWindowBytes {
		return rest, nil
	}
	defer s.loan.Release()
	pick := come.shape.reads(true)
	for i, part := range come.parts {
		seqs := come.seqs.And(part.Seqs)
		readerBytes := part.ReaderBytes(seqs.Len(), pick)
		s.loan.Release()
		if seqs.IsZero() || readerBytes > maxWindowBytes || s.loan.Use(readerBytes) != nil {
			continue
		}
		var lastSent uint64
		for rows, err := range s.table.Read(come.parts[i:i+1], seqs, pick) {
			if err = errors.Join(err, ctx.Err()); err != nil {
				return rest, err
			}
			if s.loan.Expect(sendingBytes(rows)) != nil {
				break
			}
			if refs := come.shape.passing(&rows); len(refs) > 0 {
				if err := s.send(come.shape.batch(p.arrived(refs))); err != nil {
					return rest, err
				}
			}
			lastSent = uint64(rows.Seqs()[rows.Len-1])
		}
		rest = rest.AndNot(seqs.UpTo(lastSent))
	}
	return rest, nil
}

func seqOf(ref column.Ref) uint64 { return uint64(ref.Rows.Seqs()[ref.I]) }

// readUpdates reads rows that went, and for each the row with the seq at its place in successors.
func (s *stream) readUpdates(ctx context.Context, gone, come side, successors []uint64) ([]change, error) {
	before, err := s.read(ctx, gone, true)
	if err != nil {
		return nil, err
	}
	after, err := s.read(ctx, come.only(chunk.SeqsOf(slices.Clone(successors))), true)
	if err != nil {
		return nil, err
	}
	changes := make([]change, len(before))
	for i, ref := range before {
		at, _ := slices.BinarySearchFunc(after, successors[i], func(ref column.Ref, seq uint64) int {
			return cmp.Compare(seqOf(ref), seq)
		})
		changes[i] = change{before: ref, after: after[at]}
	}
	return changes, nil
}
