//go:build cgo

package duck

// void frazilAlive(void *info, void *input, void *output);
import "C"

import (
	"errors"
	"unsafe"

	c "github.com/duckdb/duckdb-go-bindings"

	"github.com/frazil-io/frazil/internal/query/worker"
)

// addAlive adds the function that filters out superseded rows. DuckDB's own get_bit costs more
// for each row than reading a column does.
func (db *database) addAlive() error {
	f := c.CreateScalarFunction()
	defer c.DestroyScalarFunction(&f)
	number, truth := c.CreateLogicalType(c.TypeBigInt), c.CreateLogicalType(c.TypeBoolean)
	defer c.DestroyLogicalType(&number)
	defer c.DestroyLogicalType(&truth)
	c.ScalarFunctionSetName(f, worker.Alive)
	c.ScalarFunctionAddParameter(f, number)
	c.ScalarFunctionAddParameter(f, number)
	c.ScalarFunctionSetReturnType(f, truth)
	c.ScalarFunctionSetFunction(f, C.frazilAlive)
	if c.RegisterScalarFunction(db.connection, f) != c.StateSuccess {
		return errors.New("DuckDB does not take the function " + worker.Alive)
	}
	return nil
}

// frazilAlive checks its arguments, because a query may call it with any numbers.
//
//export frazilAlive
func frazilAlive(_, input, output unsafe.Pointer) {
	chunk := c.DataChunk{Ptr: input}
	bitmaps := running.Load().Superseded
	n := c.DataChunkGetSize(chunk)
	files := unsafe.Slice((*uint64)(c.VectorGetData(c.DataChunkGetVector(chunk, 0))), n)
	rows := unsafe.Slice((*uint64)(c.VectorGetData(c.DataChunkGetVector(chunk, 1))), n)
	alive := unsafe.Slice((*byte)(c.VectorGetData(c.Vector{Ptr: output})), n)
	for i, row := range rows {
		alive[i] = 1
		if file := files[i]; file < uint64(len(bitmaps)) && row/8 < uint64(len(bitmaps[file])) {
			alive[i] = ^bitmaps[file][row/8] >> (row % 8) & 1
		}
	}
}
