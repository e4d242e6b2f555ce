package parquet

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// Levels and dictionary indexes are stored in Parquet's RLE/bit-packing hybrid. Each of its runs
// is one number repeated, or numbers packed into a fixed number of bits each, in groups of eight.

func bitWidth(highest int32) int { return max(bits.Len32(uint32(highest)), 1) }

// appendRuns writes the numbers as a single run. Compression takes care of any shorter repeats.
func appendRuns(dst []byte, numbers []int32, width int) []byte {
	if len(numbers) > 0 && slices.Equal(numbers[1:], numbers[:len(numbers)-1]) {
		dst = binary.AppendUvarint(dst, uint64(len(numbers))<<1)
		return binary.LittleEndian.AppendUint32(dst, uint32(numbers[0]))[:len(dst)+(width+7)/8]
	}
	groups := (len(numbers) + 7) / 8
	dst = binary.AppendUvarint(dst, uint64(groups)<<1|1)
	end := len(dst) + groups*width
	var pending uint64
	filled := 0
	for _, n := range numbers {
		pending |= uint64(n) << filled
		filled += width
		if filled >= 32 {
			dst = binary.LittleEndian.AppendUint32(dst, uint32(pending))
			pending >>= 32
			filled -= 32
		}
	}
	for ; len(dst) < end; pending >>= 8 {
		dst = append(dst, byte(pending))
	}
	return dst
}

// readRuns returns the first n numbers of src, in the memory of dst.
func readRuns(dst []int32, src []byte, width, n int) []int32 {
	dst = slices.Grow(dst[:0], n)[:n]
	for rest := dst; len(rest) > 0; {
		header, size := binary.Uvarint(src)
		if size <= 0 {
			panic("a page has too few values")
		}
		count := int(header >> 1)
		bytes := (width + 7) / 8
		packed := header&1 == 1
		if packed { // the header counts groups of eight
			bytes = count * width
			count *= 8
		}
		run := rest[:min(count, len(rest))]
		body := src[size:min(size+bytes, len(src))]
		if packed {
			unpack(run, body, width)
		} else {
			var number [4]byte
			copy(number[:], body)
			fill(run, int32(binary.LittleEndian.Uint32(number[:])))
		}
		rest = rest[len(run):]
		src = src[size+len(body):]
	}
	return dst
}

func unpack(dst []int32, src []byte, width int) {
	var pending uint64
	filled, next := 0, 0
	for i := range dst {
		for filled < width {
			pending |= uint64(src[next]) << filled
			filled += 8
			next++
		}
		dst[i] = int32(pending & (1<<width - 1))
		pending >>= width
		filled -= width
	}
}

func fill(dst []int32, n int32) {
	for done := copy(dst, []int32{n}); done < len(dst); {
		done += copy(dst[done:], dst[:done])
	}
}

func appendLevels(dst []byte, levels []int32, highest int32) []byte {
	if highest == 0 {
		return dst
	}
	start := len(dst)
	dst = appendRuns(append(dst, 0, 0, 0, 0), levels, bitWidth(highest))
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}

func readLevels(dst []int32, src []byte, highest int32, n int) (levels []int32, rest []byte) {
	if highest == 0 {
		return nil, src
	}
	end := 4 + binary.LittleEndian.Uint32(src)
	return readRuns(dst, src[4:end], bitWidth(highest), n), src[end:]
}

// appendBits packs bytes of 0 or 1, as both Parquet and Arrow do.
func appendBits(dst, flags []byte) []byte {
	start := len(dst)
	dst = append(dst, make([]byte, (len(flags)+7)/8)...)
	for i, flag := range flags {
		dst[start+i/8] |= flag << (i % 8)
	}
	return dst
}
