//go:build cgo

package duck

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy"
	"github.com/stretchr/testify/require"
)

// checkBlock demands the library's answer of a block that decodeLongs accepts, and that it writes nothing past the end.
func checkBlock(t *testing.T, block []byte) (accepted bool) {
	t.Helper()
	length, err := snappy.DecodedLen(block)
	if err != nil || length > 1<<20 {
		return false
	}
	guard := bytes.Repeat([]byte{0xa5}, 128)
	memory := append(make([]byte, length), guard...)
	accepted = decodeLongs(block, memory[:length])
	require.Equal(t, guard, memory[length:])
	if accepted {
		want, err := snappy.DecodeStrict(nil, block)
		require.NoError(t, err)
		require.True(t, bytes.Equal(want, memory[:length]))
	}
	return accepted
}

// blockOfLongs returns a page of a few bytes of levels, and then values that rise by random steps or repeat.
func blockOfLongs(random *rand.Rand, count int) []byte {
	page, value := make([]byte, random.IntN(9)), random.Uint64()>>random.IntN(64)
	step, repeats := uint64(1)<<(1+random.IntN(20)), 1+random.IntN(12)
	for range count {
		if random.IntN(repeats) == 0 {
			value += 1 + random.Uint64N(step)
		}
		page = binary.LittleEndian.AppendUint64(page, value)
	}
	return s2.EncodeSnappy(nil, page)
}

func TestDecodeLongsAgreesWithTheLibrary(t *testing.T) {
	const blocks = 300
	random, accepted := rand.New(rand.NewPCG(1, 2)), 0
	for range blocks {
		block := blockOfLongs(random, random.IntN(3000))
		if checkBlock(t, block) {
			accepted++
		}
		checkBlock(t, block[:random.IntN(len(block))])
		for range 10 {
			damaged := bytes.Clone(block)
			damaged[random.IntN(len(block))] = byte(random.Uint32())
			checkBlock(t, damaged)
		}
	}
	require.Greater(t, accepted, blocks/2)
}

func FuzzDecodeLongs(f *testing.F) {
	f.Add(blockOfLongs(rand.New(rand.NewPCG(3, 4)), 100))
	f.Fuzz(func(t *testing.T, block []byte) { checkBlock(t, block) })
}
