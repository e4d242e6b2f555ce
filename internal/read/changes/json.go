package changes

import (
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/frazil-io/frazil/internal/column"
)

// pieceBytes is about how much text WriteLines holds at a time.
const pieceBytes = 32 << 10

// WriteLines gives write the batch as JSON, in pieces: a line for each change, or one for its position.
func (b Batch) WriteLines(write func([]byte) error) error {
	var dst []byte
	if b.Position != "" {
		dst = column.AppendQuoted(append(dst, `{"position":`...), []byte(b.Position))
		if b.Stale != "" {
			dst = column.AppendQuoted(append(dst, `,"stale":`...), []byte(b.Stale))
		}
		return write(append(dst, "}\n"...))
	}
	end := len(b.Fields)
	if last := b.Fields[end-1]; last.ID == 0 { // _before is no column of the table
		end--
	}
	member := func(name string, place, i int) {
		dst = column.AppendCellJSON(column.AppendName(dst, name), b.Fields[place].Type, b.Columns[place], i)
	}
	kinds := b.Columns[changePlace].(*array.String)
	for i := range b.Len() {
		dst = append(dst, '{')
		member("change", changePlace, i)
		member("key", keyPlace, i)
		member("seq", seqPlace, i)
		dst = append(column.AppendName(dst, "row"), '{')
		for place := firstChosen; place < end; place++ {
			if f := b.Fields[place]; f.Key || kinds.Value(i) != string(remove) {
				member(f.Name, place, i)
			}
		}
		dst = append(dst, '}')
		if end < len(b.Fields) {
			member("before", end, i)
		}
		dst = append(dst, "}\n"...)
		if len(dst) >= pieceBytes || i == b.Len()-1 {
			if err := write(dst); err != nil {
				return err
			}
			dst = dst[:0]
		}
	}
	return nil
}
