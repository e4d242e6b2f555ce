package chunk_test

import (
	"slices"
	"testing"

	"github.com/frazil-io/frazil/internal/table/chunk"
)

// The gaps reach each of the ways in which Positions finds a rank.
func TestSeqsAgreeWithSlices(t *testing.T) {
	src := newSource(1)
	for _, gap := range []int{0, 2, 70_000} {
		for _, subsetGap := range []int{0, 3, 1000, 1 << 30} {
			var all, some, want []uint64
			for _, p := range src.positions(5000*(gap+1), gap) {
				all = append(all, 1<<32-2000+uint64(p))
			}
			for _, p := range src.positions(len(all), subsetGap) {
				some, want = append(some, all[p]), append(want, uint64(p))
			}
			set, subset := chunk.SeqsOf(all), chunk.SeqsOf(some)
			if got := set.Positions(subset); !slices.Equal(got, want) {
				t.Errorf("gaps %d and %d: positions are %v, want %v", gap, subsetGap, got, want)
			}
			text, err := subset.MarshalText()
			var read chunk.Seqs
			if err == nil {
				err = read.UnmarshalText(text)
			}
			if err != nil {
				t.Fatal(err)
			}
			if !slices.Equal(slices.Collect(set.And(read).All()), some) || !slices.Equal(slices.Collect(read.Or(set).All()), all) {
				t.Errorf("gaps %d and %d: And or Or of a stored subset is wrong", gap, subsetGap)
			}
		}
	}
}

func TestManySeqsAreSortedInPlace(t *testing.T) {
	for _, span := range []uint64{1000, 1 << 20, 1 << 30, 1 << 63} {
		src, seqs := newSource(span), make([]uint64, 5000)
		for i := range seqs {
			seqs[i] = 1<<48 + src.Uint64N(span)
		}
		want := slices.Sorted(slices.Values(seqs))
		set := chunk.SeqsOf(seqs)
		if !slices.Equal(seqs, want) || !slices.Equal(slices.Collect(set.All()), slices.Compact(want)) {
			t.Errorf("seqs within %d are out of order", span)
		}
	}
}
