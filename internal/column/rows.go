package column

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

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
	seq, name := newVector(schema.Of(schema.Long), r.Len), newVector(schema.Of(schema.String), r.Len)
	opName := []byte(op.String())
	name.data = make([]byte, 0, r.Len*len(opName))
	for _, s := range seqs {
		seq.add64(s)
		name.addBytes(opName)
	}
	r.Columns[r.Schema.Place(schema.SeqID)] = seq.array(r.Len)
	r.Columns[r.Schema.Place(schema.OpID)] = name.array(r.Len)
}

// Bytes returns about how much memory the rows hold.
func (r Rows) Bytes() int {
	n := 0
	for _, c := range r.Columns {
		if c != nil {
			n += int(c.Data().SizeInBytes())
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
