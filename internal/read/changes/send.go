package changes

import (
	"cmp"
	"context"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/table/chunk"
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
	rest, err := s.sendInTurns(ctx, come, p)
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
