package table

import (
	"context"

	"github.com/frazil-io/frazil/internal/table/chunk"
	"github.com/frazil-io/frazil/internal/table/valueindex"
)

const (
	// A reader adds the rows that an index lacks itself, if they are no more than
	// this, and if it need not fetch more than that from the lake for them.
	maxRowsOnRead        = 100_000
	maxRemoteBytesOnRead = 16 << 20
)

// rowsToIndex is the live rows of a snapshot whose chunks stay readable, and what an index holds of them.
type rowsToIndex struct {
	table      *Reader
	snapshot   *Snapshot
	definition *valueindex.Definition
	// check, if set, is called before each chunk is read.
	check func(ctx context.Context, chunkID uint64) error
}

func (r rowsToIndex) partsFrom(first uint64) []Part {
	return partsIn(r.snapshot.Lists[Live].Parts, seqRange{first, r.snapshot.NextSeq})
}

func (r rowsToIndex) countFrom(first uint64) int64 {
	return liveRowsIn(r.partsFrom(first), seqRange{first, r.snapshot.NextSeq})
}

// areFew reports whether the rows from a seq on can be indexed while a reader waits.
func (r rowsToIndex) areFew(first uint64) bool {
	var remoteBytes int64
	for _, p := range r.partsFrom(first) {
		if !r.table.chunks.Local(p.ID) {
			remoteBytes += p.Bytes
		}
	}
	return remoteBytes <= maxRemoteBytesOnRead && r.countFrom(first) <= maxRowsOnRead
}

// addTo appends one run to an index. It has as many as fit of the rows
// after the index's end, but none before first, which only a patch sets.
func (r rowsToIndex) addTo(ctx context.Context, x *valueindex.Index, first uint64, toFile bool) error {
	contents := valueindex.Contents{
		First: endOfIndex(x), End: r.snapshot.NextSeq, AsOf: r.snapshot.ID, LiveMillis: r.table.now().UnixMilli(),
	}
	if r.table.Head() != r.snapshot {
		contents.LiveMillis = r.table.replacedMillis(r.snapshot)
	}
	first = max(first, contents.First)
	sorter, err := x.NewSorter(ctx, r.definition, r.countFrom(first), toFile)
	if err != nil {
		return err
	}
	defer sorter.Close()
	for _, p := range r.partsFrom(first) {
		seqs := p.Alive()
		if first > p.Seqs.Min() {
			seqs = seqs.AndNot(seqs.UpTo(first - 1))
		}
		if err := r.sort(ctx, sorter, p, seqs); err != nil {
			return err
		}
	}
	run, err := sorter.Finish(contents)
	defer run.Release()
	if err == nil && !x.Append(run) { // it has been closed or cut short meanwhile
		return ErrIndexNotBuilt
	}
	return err
}

// sort gives the sorter those of a part's rows that have the seqs, until it is full.
func (r rowsToIndex) sort(ctx context.Context, sorter *valueindex.Sorter, p Part, seqs chunk.Seqs) error {
	if sorter.IsFull() || seqs.IsZero() {
		return nil
	}
	if seqs.Len() > sorter.MaxRows() {
		seqs = seqs.UpTo(seqs.At(uint64(sorter.MaxRows() - 1)))
	}
	if r.check != nil {
		if err := r.check(ctx, p.ID); err != nil {
			return err
		}
	}
	for rows, err := range readParts(ctx, r.table.chunks, []Part{p}, seqs, r.definition.Pick()) {
		if err != nil {
			return err
		}
		sorter.Add(rows)
		if sorter.IsFull() {
			break
		}
	}
	return nil
}
