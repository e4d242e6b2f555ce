package changes

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/frazil-io/frazil/internal/chunk"
	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/memory"
)

// A stream reads a window of rows, closes their chunks, and only then sends
// them. When memory is short it takes smaller windows, and so goes slower but
// does not stop. It waits only for a row that is large by itself.
const (
	firstWindowRows = 32
	windowGrowth    = 8
	maxWindowRows   = 8 << 10
	maxWindowBytes  = 8 << 20
	// copies is how often a row is in memory while it is sent: as it was read, in
	// its batch, and on its way to the connection.
	copies = 3
	// changeBytes is the memory of a change, without its rows.
	changeBytes = 128
)

// errLargeRows makes a stream read its window again, with fewer rows.
var errLargeRows = errors.New("the rows are larger than the last ones")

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
	return s.sendWindows(ctx, come.shape, come.seqs, func(window chunk.Seqs, _ int) ([]change, error) {
		refs, err := s.read(ctx, come.only(window), true)
		changes := make([]change, len(refs))
		for i, ref := range refs {
			changes[i] = change{after: ref, replaces: p.replacing.Contains(seqOf(ref))}
		}
		return changes, err
	})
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

// read returns the side's rows that pass the filter, in seq order, and counts them
// in the loan. Unless they are wanted whole, it reads only what identifies them.
func (s *stream) read(ctx context.Context, of side, whole bool) (refs []column.Ref, err error) {
	for rows, err := range s.table.ReadWithin(ctx, s.shares.Readers, of.parts, of.seqs, of.shape.reads(whole)) {
		if err != nil {
			return nil, err
		}
		bytes := int64(copies*rows.Bytes() + changeBytes*rows.Len)
		s.windowBytes += bytes
		if of.seqs.Len() > 1 && s.windowBytes > 2*s.mostWindowBytes() {
			return nil, errLargeRows
		}
		if err := s.loan.Use(bytes); err != nil {
			return nil, err
		}
		refs = append(refs, of.shape.passing(&rows)...)
	}
	return refs, nil
}

// sendWindows sends the changes that read makes of the seqs, a window at a time.
// done is the number of seqs before the window.
func (s *stream) sendWindows(
	ctx context.Context, to *shape, seqs chunk.Seqs, read func(window chunk.Seqs, done int) ([]change, error),
) error {
	base, total := s.loan.Used(), int(seqs.Len())
	for next, done := uint64(0), 0; done < total; {
		rows, err := s.reserveWindow(ctx, total-done)
		if err != nil {
			return err
		}
		window := chunk.SeqsOf(seqs.From(next, rows))
		s.windowBytes = 0
		changes, err := read(window, done)
		if errors.Is(err, errLargeRows) || errors.Is(err, memory.ErrExhausted) {
			s.rowBytes = max(s.windowBytes/int64(rows), 2*s.rowBytes)
			s.loan.Shrink(base)
			continue
		}
		s.loan.Trim()
		if err == nil && len(changes) > 0 {
			err = s.send(to.batch(changes))
		}
		if err != nil {
			return err
		}
		s.loan.Shrink(base)
		s.rowBytes = s.windowBytes / int64(rows)
		s.windowRows = min(max(s.windowRows, rows*windowGrowth), maxWindowRows)
		next, done = window.Max()+1, done+rows
	}
	return nil
}

func (s *stream) mostWindowBytes() int64 {
	return min(cmp.Or(s.BatchBytes, maxWindowBytes), maxWindowBytes, s.shares.Streams.Size()/4)
}

// reserveWindow returns how many of the rows that are left there is memory for.
func (s *stream) reserveWindow(ctx context.Context, left int) (int, error) {
	rowBytes := max(s.rowBytes+s.rowBytes/8, 1)
	most := s.mostWindowBytes() / rowBytes
	for rows := max(min(int64(left), int64(s.windowRows), most), 1); rows > 0; rows /= 2 {
		if s.loan.Expect(rows*rowBytes) == nil {
			return int(rows), nil
		}
	}
	if err := s.waitFor(ctx, rowBytes); err != nil {
		return 0, err
	}
	s.loan.Forget(rowBytes)
	return 1, nil
}

// waitFor counts bytes in the loan. Only a stream that has sent nothing yet can be refused.
func (s *stream) waitFor(ctx context.Context, bytes int64) error {
	if s.began {
		return s.loan.WaitLong(ctx, bytes)
	}
	return s.loan.Wait(ctx, bytes)
}
