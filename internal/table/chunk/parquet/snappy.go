package parquet

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// These are the low bits of the first byte of an element of Snappy.
const (
	snappyLiteral   = 0
	snappyShortCopy = 1
)

// compressLongs returns the Snappy block of a page whose last count values are of 8 bytes, in the memory of dst.
// It reports false unless nearly each value differs from the one before in its low bytes and in no others, as seqs,
// offsets, times and ids do. Each is then those bytes, and a copy of the rest. A general compressor arrives at
// much the same, but searches for each copy, which takes several times as long.
func compressLongs(dst, body []byte, count int) (_ []byte, ok bool) {
	const width, maxOwnBytes, minCount, maxShortLiteral = 8, 3, 64, 60
	if count < minCount {
		return dst, false
	}
	start := len(body) - (count-1)*width // after the levels and the first value
	if start > maxShortLiteral {
		return dst, false
	}
	dst = binary.AppendUvarint(dst[:0], uint64(len(body)))
	dst = append(append(dst, byte(start-1)<<2|snappyLiteral), body[:start]...)
	at := len(dst)
	dst = slices.Grow(dst, count*(1+width))
	dst = dst[:cap(dst)]

	previous, othersLeft := binary.LittleEndian.Uint64(body[start-width:]), count/16
	for rest := body[start:]; len(rest) >= width; rest = rest[width:] {
		value := binary.LittleEndian.Uint64(rest)
		own := (bits.Len64(value^previous) + 7) / 8
		previous = value
		element := dst[at : at+1+width]
		binary.LittleEndian.PutUint64(element[1:], value)
		if own >= 1 && own <= maxOwnBytes {
			element[0] = byte(own-1)<<2 | snappyLiteral
			element[1+own] = byte(width-own-4)<<2 | snappyShortCopy // its length counts from 4
			element[2+own] = width                                  // how far back it copies from
			at += 3 + own
			continue
		}
		othersLeft--
		if othersLeft < 0 {
			return dst, false
		}
		element[0] = (width-1)<<2 | snappyLiteral
		at += 1 + width
	}
	return dst[:at], true
}
