package rowstore

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEachSeqFindsItsBlockHoweverUnevenlyTheyAreSpread(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, blocks := range []int{1, 2, 9, 1000} {
		s := &Segment{Contents: Contents{First: 1 << 48}}
		var want []int
		for block := range blocks {
			s.blocks = append(s.blocks, blockRef{Seq: uint32(len(want))})
			seqs := 1 + random.IntN(3)
			if random.IntN(100) == 0 {
				seqs = 2000
			}
			for range seqs {
				want = append(want, block)
			}
		}
		s.Last = s.First + uint64(len(want)) - 1
		for distance, block := range want {
			require.Equal(t, block, s.blockOf(s.First+uint64(distance)))
		}
	}
}
