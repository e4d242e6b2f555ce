//go:build cgo

package duck

// #include <stdlib.h>
// void frazilGivenBind(void *info);
// void frazilGivenInit(void *info);
// void frazilGivenRead(void *info, void *output);
import "C"

import (
	"errors"
	"unsafe"

	c "github.com/duckdb/duckdb-go-bindings"

	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/worker"
)

// addGiven adds the table function that reads the rows which came with a request. A prepared
// statement keeps only its place in Request.Given, and so reads the rows of each request that runs it.
func (db *database) addGiven() error {
	f := c.CreateTableFunction()
	defer c.DestroyTableFunction(&f)
	number := c.CreateLogicalType(c.TypeBigInt)
	defer c.DestroyLogicalType(&number)
	c.TableFunctionSetName(f, worker.GivenFunction)
	c.TableFunctionAddParameter(f, number)
	c.TableFunctionSetBind(f, C.frazilGivenBind)
	c.TableFunctionSetInit(f, C.frazilGivenInit)
	c.TableFunctionSetFunction(f, C.frazilGivenRead)
	if c.RegisterTableFunction(db.connection, f) != c.StateSuccess {
		return errors.New("DuckDB does not take the function " + worker.GivenFunction)
	}
	return nil
}

// newNumber returns a number in memory that DuckDB frees.
func newNumber(n int64) unsafe.Pointer {
	memory := C.malloc(8)
	*(*int64)(memory) = n
	return memory
}

//export frazilGivenBind
func frazilGivenBind(pointer unsafe.Pointer) {
	info := c.BindInfo{Ptr: pointer}
	argument := c.BindGetParameter(info, 0)
	defer c.DestroyValue(&argument)
	place, all := c.GetInt64(argument), running.Load().Given
	if place < 0 || place >= int64(len(all)) {
		c.BindSetError(info, "the query was not given those rows")
		return
	}
	for _, column := range all[place].Columns {
		t := logicalTypeOf(&column.Type)
		c.BindAddResultColumn(info, column.Name, t)
		c.DestroyLogicalType(&t)
	}
	c.BindSetCardinality(info, c.IdxT(all[place].Count), false)
	c.BindSetBindData(info, newNumber(place), C.free)
}

// frazilGivenInit starts a scan, whose state is the number of bytes that it has read.
//
//export frazilGivenInit
func frazilGivenInit(pointer unsafe.Pointer) {
	c.InitSetInitData(c.InitInfo{Ptr: pointer}, newNumber(0), C.free)
}

//export frazilGivenRead
func frazilGivenRead(pointer, output unsafe.Pointer) {
	info, chunk := c.FunctionInfo{Ptr: pointer}, c.DataChunk{Ptr: output}
	given := &running.Load().Given[*(*int64)(c.FunctionGetBindData(info))]
	readBytes := (*int64)(c.FunctionGetInitData(info))
	rest := given.Rows[*readBytes:]
	if len(rest) == 0 {
		c.DataChunkSetSize(chunk, 0)
		return
	}
	most := int(c.VectorSize())
	rows := make([]cell.Cell, 0, min(given.Count, most))
	for len(rest) > 0 && len(rows) < most {
		var row cell.Cell
		row, rest = rest.Cut()
		rows = append(rows, row)
	}
	*readBytes = int64(len(given.Rows) - len(rest))
	fillFields(rows, given.Columns, func(i c.IdxT) c.Vector { return c.DataChunkGetVector(chunk, i) })
	c.DataChunkSetSize(chunk, c.IdxT(len(rows)))
}
