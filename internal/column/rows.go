package column

import (
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/frazil-io/frazil/internal/schema"
)

// Rows is some rows in Arrow columns. The columns are immutable and belong to the garbage collector: nothing
// retains or releases them.
type Rows struct {
	Schema *schema.Schema
	Len    int
	// Columns follows the schema's layout. One that was not read is nil.
	Columns []arrow.Array
}

// System returns the system column with the id.
func (r Rows) System(id int) arrow.Array { return r.Columns[r.Schema.Place(id)] }

// Seqs returns the column _seq.
func (r Rows) Seqs() []int64 { return r.System(schema.SeqID).(*array.Int64).Int64Values() }

// Stamp gives rows that were just built their columns _seq and _op.
func (r Rows) Stamp(op schema.Op, seqs []uint64) {
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(slices.Clone(seqs)))}
	seq := array.NewInt64Data(array.NewData(arrow.PrimitiveTypes.Int64, r.Len, buffers, nil, 0, 0))
	r.Columns[r.Schema.Place(schema.SeqID)] = seq
	r.Columns[r.Schema.Place(schema.OpID)] = opColumn(op, r.Len)
}

// Every row of a batch has the same _op, so batches of up to sharedOpRows rows share the memory of that column.
const sharedOpRows = 16 << 10

var sharedOpNames = sync.OnceValue(func() (names [schema.Ops]*vector) {
	for op := range schema.Op(schema.Ops) {
		names[op] = opNames(op, sharedOpRows)
	}
	return names
})

func opNames(op schema.Op, n int) *vector {
	names, name := newVector(schema.Of(schema.String), n), []byte(op.String())
	for range n {
		names.addBytes(name)
	}
	return names
}

func opColumn(op schema.Op, n int) arrow.Array {
	if n > sharedOpRows {
		return opNames(op, n).array(n)
	}
	names := sharedOpNames()[op]
	buffers := append(int32Buffers(names.offsets[:n+1]), memory.NewBufferBytes(names.data[:names.offsets[n]]))
	return array.NewStringData(array.NewData(arrow.BinaryTypes.String, n, buffers, nil, 0, 0))
}

// Bytes returns about how much memory the rows hold.
func (r Rows) Bytes() int {
	n := 0
	for _, c := range r.Columns {
		if c != nil {
			n += int(c.Data().SizeInBytes())
		}
		if sparse, ok := c.(*array.RunEndEncoded); ok && sparse.Values().Len() > 1 {
			n += sparseArrayBytes
		}
	}
	return n
}

// DenseBytes is Bytes for a reader that passes every column through Dense.
func (r Rows) DenseBytes() int {
	n := r.Bytes()
	for place, c := range r.Columns {
		if _, isSparse := c.(*array.RunEndEncoded); isSparse {
			const offsetBytes, validityBytes = 4, 1
			n += r.Len * (max(widths[r.Schema.Fields[place].Type.Kind], offsetBytes) + validityBytes)
		}
	}
	return n
}

// AppendRow appends row i to dst as a struct of the schema's own columns that
// were read. Fields are named by their sources.
func (r Rows) AppendRow(dst Value, i int) Value {
	start := len(dst)
	dst = append(dst, Node{Kind: schema.Struct})
	for c, f := range r.Schema.Fields {
		if r.Columns[c] != nil {
			dst = appendField(dst, f, r.Columns[c], i)
		}
	}
	dst.Close(start)
	return dst
}
