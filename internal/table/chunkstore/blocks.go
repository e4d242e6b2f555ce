package chunkstore

import (
	"fmt"
	"hash/crc32"

	"github.com/frazil-io/frazil/internal/table/chunk"
)

const (
	minBlockBytes = 64 << 10
	// maxBlocks keeps the sums of a chunk within 4 KiB of memory.
	maxBlocks = 1024
)

var blockPolynomial = crc32.MakeTable(crc32.Castagnoli)

// blockSums holds a checksum for each block of a chunk. A chunk is stored with one
// checksum only, so a range of its remote copy can be checked only with these.
// They are made, in memory, when the whole is checked.
type blockSums struct {
	blockBytes int64
	sums       []uint32
	written    int64
}

// blockBytes returns the size of the blocks of a chunk of so many bytes.
func blockBytes(chunkBytes int64) int64 {
	return minBlockBytes * (1 + (chunkBytes-1)/(minBlockBytes*maxBlocks))
}

func newBlockSums(chunkBytes int64) *blockSums {
	return &blockSums{blockBytes: blockBytes(chunkBytes)}
}

// Write takes the chunk's bytes, in order.
func (b *blockSums) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		within := b.written % b.blockBytes
		if within == 0 {
			b.sums = append(b.sums, 0)
		}
		n := min(int64(len(rest)), b.blockBytes-within)
		last := &b.sums[len(b.sums)-1]
		*last = crc32.Update(*last, blockPolynomial, rest[:n])
		rest = rest[n:]
		b.written += n
	}
	return len(p), nil
}

// check compares the block that starts at the offset with its sum.
func (b *blockSums) check(offset int64, block []byte) error {
	if crc32.Checksum(block, blockPolynomial) != b.sums[offset/b.blockBytes] {
		return fmt.Errorf("%w: its copy in the lake is not as it was written, within %d bytes from offset %d",
			chunk.ErrDamaged, len(block), offset)
	}
	return nil
}
