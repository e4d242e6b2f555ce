//go:build cgo

package duck

// A chunk's columns of ids, times and decimals are Snappy blocks with two short elements for each value.
// Decoding them was a fifth of TPC-H's CPU time. So the linker sends DuckDB's calls of its Snappy decoder to
// snappy_linux.c, which decodes such a block about three times as fast, and passes on any other.

/*
#cgo LDFLAGS: -Wl,--wrap=_ZN13duckdb_snappy13RawUncompressEPKcmPc
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
bool frazil_decode_longs(const uint8_t *block, size_t size, uint8_t *to);
*/
import "C"

import "unsafe"

// decodeLongs is for tests, which cannot call C themselves. to must have the length that the block states.
func decodeLongs(block, to []byte) bool {
	return bool(C.frazil_decode_longs(
		(*C.uint8_t)(unsafe.SliceData(block)), C.size_t(len(block)), (*C.uint8_t)(unsafe.SliceData(to))))
}
