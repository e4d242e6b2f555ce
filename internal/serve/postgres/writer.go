package postgres

import (
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/pgcatalog"
)

const flushBytes = 64 << 10

// writer sends a session's results. It keeps its buffers from one to the next.
type writer struct {
	link  *link
	types *pgtype.Map

	row      pgproto3.DataRow
	complete pgproto3.CommandComplete
	text     []byte // the values of row. It is never nil, since a nil value is a null.
}

func newWriter(l *link, types *pgtype.Map) *writer {
	return &writer{link: l, types: types, text: make([]byte, 0, 1024)}
}

// sendColumns describes a result. It has no columns if it has no rows.
func (w *writer) sendColumns(columns []cell.Column, formats []int16) {
	if columns == nil {
		w.link.Send(&pgproto3.NoData{})
		return
	}
	fields := make([]pgproto3.FieldDescription, len(columns))
	for i := range columns {
		c := &columns[i]
		fields[i] = pgproto3.FieldDescription{
			Name: []byte(c.Name), DataTypeSize: pgcatalog.Bytes(&c.Type), Format: formatOf(formats, i),
		}
		fields[i].DataTypeOID, fields[i].TypeModifier = pgcatalog.OID(&c.Type)
	}
	w.link.Send(&pgproto3.RowDescription{Fields: fields})
}

// sendRows sends up to limit rows, or all if that is zero.
func (w *writer) sendRows(p *portal, formats []int16, limit int64) (sent int64, err error) {
	unsent := 0
	for ; sent < limit || limit == 0; sent++ {
		row, err := p.rows.Next()
		if row == nil {
			return sent, err
		}
		unsent += w.sendRow(row, p.columns, formats)
		if unsent >= flushBytes {
			unsent = 0
			if err := w.link.flush(); err != nil {
				return sent, err
			}
		}
	}
	return sent, nil
}

// sendRow returns about how many bytes the row takes.
func (w *writer) sendRow(row cell.Cell, columns []cell.Column, formats []int16) int {
	text, values := w.text[:0], w.row.Values[:0]
	for i, value := range row.Parts() {
		if value == nil {
			values = append(values, nil)
			continue
		}
		start := len(text)
		if formatOf(formats, i) == pgproto3.BinaryFormat {
			text = appendBinary(text, w.types, value, &columns[i].Type)
		} else {
			text = appendText(text, value, &columns[i].Type)
		}
		values = append(values, text[start:])
	}
	w.row.Values = values
	w.link.Send(&w.row)
	if cap(text) <= flushBytes {
		w.text = text
	} else {
		clear(values) // an idle session must not keep a large row
	}
	return len(text) + 4*len(columns)
}

// sendCopy sends a whole result as COPY does. Clients rely on a message for each row,
// and on the binary format's header being in the first.
func (w *writer) sendCopy(p *portal) (sent int64, err error) {
	e, err := newCopyEncoder(p.statement.copy, w.types, p.columns)
	if err != nil {
		return 0, err
	}
	var (
		message pgproto3.CopyData
		format  uint16 = pgproto3.TextFormat
	)
	if e.isBinary {
		format, message.Data = pgproto3.BinaryFormat, []byte(binaryHeader)
	}
	w.link.Send(&pgproto3.CopyOutResponse{
		OverallFormat: byte(format), ColumnFormatCodes: slices.Repeat([]uint16{format}, len(p.columns)),
	})
	if e.hasHeader {
		w.link.Send(&pgproto3.CopyData{Data: e.appendHeader(nil)})
	}
	unsent := 0
	for ; ; sent++ {
		row, err := p.rows.Next()
		if err != nil {
			return sent, err
		}
		if row == nil {
			break
		}
		message.Data = e.appendRow(message.Data, row)
		w.link.Send(&message)
		unsent += len(message.Data)
		message.Data = message.Data[:0]
		if unsent >= flushBytes {
			unsent = 0
			if err := w.link.flush(); err != nil {
				return sent, err
			}
		}
	}
	if e.isBinary {
		w.link.Send(&pgproto3.CopyData{Data: append(message.Data, binaryTrailer...)})
	}
	w.link.Send(&pgproto3.CopyDone{})
	return sent, nil
}

// sendCount ends a result with a tag such as SELECT 2.
func (w *writer) sendCount(word string, rows int64) {
	tag := append(append(w.complete.CommandTag[:0], word...), ' ')
	w.complete.CommandTag = strconv.AppendInt(tag, rows, 10)
	w.link.Send(&w.complete)
}

// formatOf reads a list of format codes, in which one stands for all.
func formatOf(formats []int16, i int) int16 {
	if len(formats) == 0 {
		return pgproto3.TextFormat
	}
	return formats[min(i, len(formats)-1)]
}
