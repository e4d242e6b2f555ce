package table

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/system/memory"
)

func TestTheSeqsThatALargeTruncateDisplacesAreWithinTheMemoryLimit(t *testing.T) {
	const seqs = 2*displacedBlockSeqs + 5
	var d displacedSeqs
	arena := memory.NewArena(9*displacedBlockSeqs, t.TempDir()) // for one block
	for i := range uint64(seqs) {
		d.add(3*i, arena)
	}
	for i := range uint64(seqs) {
		if d.at(i) != 3*i {
			t.Fatalf("position %d has %d", i, d.at(i))
		}
	}
	require.Len(t, d.latest, 5)
	require.True(t, d.blocks[1].InFile)
	require.True(t, arena.IsCrowded())
	d.clear()
	require.False(t, arena.IsCrowded())
}
