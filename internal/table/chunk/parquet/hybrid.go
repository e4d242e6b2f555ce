package parquet

import (
	"bytes"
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
		return appendRepeated(dst, numbers[0], len(numbers), width)
	}
	p := startPacking(dst, (len(numbers)+7)/8, width)
	for _, n := range numbers {
		p.add(n)
	}
	return p.finish()
}

func appendRepeated(dst []byte, number int32, count, width int) []byte {
	dst = binary.AppendUvarint(dst, uint64(count)<<1)
	return binary.LittleEndian.AppendUint32(dst, uint32(number))[:len(dst)+(width+7)/8]
}

// packer appends one run of packed numbers.
type packer struct {
	dst           []byte
	end           int // the length of dst after the run
	pending       uint64
	filled, width int // in bits
}

func startPacking(dst []byte, groups, width int) packer {
	dst = binary.AppendUvarint(dst, uint64(groups)<<1|1)
	return packer{dst: dst, end: len(dst) + groups*width, width: width}
}

func (p *packer) add(n int32) {
	p.pending |= uint64(n) << (p.filled & 63)
	p.filled += p.width
	if p.filled >= 32 {
		p.dst = binary.LittleEndian.AppendUint32(p.dst, uint32(p.pending))
		p.pending >>= 32
		p.filled -= 32
	}
}

// finish fills the last group with zeros.
func (p *packer) finish() []byte {
	for ; len(p.dst) < p.end; p.pending >>= 8 {
		p.dst = append(p.dst, byte(p.pending))
	}
	return p.dst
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

// cutFullLevels returns what follows a page's levels, if they are one run which says that n rows each have a value.
func cutFullLevels(src []byte, l *leaf, n int) (rest []byte, ok bool) {
	var buffer [16]byte
	run := appendRepeated(buffer[:0], l.maxDef, n, bitWidth(l.maxDef))
	if l.maxRep > 0 || int(binary.LittleEndian.Uint32(src)) != len(run) {
		return src, false
	}
	return bytes.CutPrefix(src[4:], run)
}

// readPresent returns the positions of the ones among n definition levels of one bit each, in the memory of dst.
func readPresent(dst []int32, src []byte, n int) (present []int32, rest []byte) {
	end := 4 + binary.LittleEndian.Uint32(src)
	present, rest = dst[:0], src[end:]
	src = src[4:end]
	for at := 0; at < n; {
		header, size := binary.Uvarint(src)
		if size <= 0 {
			panic("a page has too few values")
		}
		count := int(min(header>>1, uint64(n)))
		src = src[size:]
		if header&1 == 0 {
			for i := at; src[0] != 0 && i < min(at+count, n); i++ {
				present = append(present, int32(i))
			}
			at, src = at+count, src[1:]
			continue
		}
		for _, group := range src[:count] {
			for ; group != 0 && at+bits.TrailingZeros8(group) < n; group &= group - 1 {
				present = append(present, int32(at+bits.TrailingZeros8(group)))
			}
			at += 8
		}
		src = src[count:]
	}
	return present, rest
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
