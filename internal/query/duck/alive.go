//go:build cgo

package duck

/*
#cgo CFLAGS: -O3
#include <stdint.h>
#include <stdlib.h>
void frazil_alive(void *info, void *input, void *output);
void frazil_set_superseded(uint8_t *bits, uint64_t *starts, uint64_t files);
*/
import "C"

import (
	"errors"
	"unsafe"

	c "github.com/duckdb/duckdb-go-bindings"

	"github.com/frazil-io/frazil/internal/query/worker"
)

// addAlive adds the function that filters out superseded rows. DuckDB's own get_bit costs more
// for each row than reading a column does. It is in C, since each call into Go may wake Go's scheduler.
func (db *database) addAlive() error {
	f := c.CreateScalarFunction()
	defer c.DestroyScalarFunction(&f)
	number, truth := c.CreateLogicalType(c.TypeBigInt), c.CreateLogicalType(c.TypeTinyInt)
	defer c.DestroyLogicalType(&number)
	defer c.DestroyLogicalType(&truth)
	c.ScalarFunctionSetName(f, worker.Alive)
	c.ScalarFunctionAddParameter(f, number)
	c.ScalarFunctionAddParameter(f, number)
	c.ScalarFunctionSetReturnType(f, truth)
	c.ScalarFunctionSetFunction(f, C.frazil_alive)
	if c.RegisterScalarFunction(db.connection, f) != c.StateSuccess {
		return errors.New("DuckDB does not take the function " + worker.Alive)
	}
	return nil
}

// setSuperseded gives the function a copy of each file's bitmap.
func setSuperseded(bitmaps [][]byte) {
	if len(bitmaps) == 0 {
		C.frazil_set_superseded(nil, nil, 0)
		return
	}
	starts := unsafe.Slice((*C.uint64_t)(C.malloc(C.size_t(8*(len(bitmaps)+1)))), len(bitmaps)+1)
	starts[0] = 0
	for i, bitmap := range bitmaps {
		starts[i+1] = starts[i] + C.uint64_t(len(bitmap))
	}
	size := starts[len(bitmaps)]
	bits := C.malloc(size)
	for i, bitmap := range bitmaps {
		copy(unsafe.Slice((*byte)(bits), size)[starts[i]:], bitmap)
	}
	C.frazil_set_superseded((*C.uint8_t)(bits), &starts[0], C.uint64_t(len(bitmaps)))
}
