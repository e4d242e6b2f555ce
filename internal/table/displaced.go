package table

import "github.com/frazil-io/frazil/internal/system/memory"

// displacedBlockSeqs is more than an ordinary commit has.
const displacedBlockSeqs = 1 << 19

// displacedSeqs has, for each row that is not committed yet, the seq that it took its key from. A truncate
// deletes a whole table in one commit, so all but the latest are in the key indexes' share of memory.
type displacedSeqs struct {
	blocks []memory.Array[uint64]
	latest []uint64
}

func (d *displacedSeqs) add(seq uint64, arena *memory.Arena) {
	if len(d.latest) == displacedBlockSeqs {
		block := memory.Make[uint64](arena, displacedBlockSeqs)
		copy(block.Items, d.latest)
		d.blocks = append(d.blocks, block)
		d.latest = d.latest[:0]
	}
	d.latest = append(d.latest, seq)
}

// at returns the seq that was added at a position, counted from zero.
func (d *displacedSeqs) at(position uint64) uint64 {
	block, i := position/displacedBlockSeqs, position%displacedBlockSeqs
	if block < uint64(len(d.blocks)) {
		return d.blocks[block].Items[i]
	}
	return d.latest[i]
}

func (d *displacedSeqs) clear() {
	for i := range d.blocks {
		d.blocks[i].Free()
	}
	*d = displacedSeqs{}
}
