package postgres

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/cell"
)

// copyFormat is how COPY writes rows. If it is neither CSV nor binary, it is PostgreSQL's text format.
type copyFormat struct {
	isCSV, isBinary, hasHeader bool
	null                       string
	delimiter, quote, escape   byte
	// CSV has quotes around all the values of these columns, or of every column.
	quoted    []string
	quotesAll bool
}

const (
	// binaryHeader is the signature, and then no flags and no extension.
	binaryHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	binaryTrailer = "\xff\xff"
)

// copyEncoder writes the rows of one result in a format.
type copyEncoder struct {
	*copyFormat
	types    *pgtype.Map
	columns  []cell.Column
	isQuoted []bool // for each column
	// special marks the bytes that need an escape in text, or quotes in CSV.
	special [256]bool
	value   []byte // the one that is being written
}

func newCopyEncoder(f *copyFormat, types *pgtype.Map, columns []cell.Column) (*copyEncoder, error) {
	e := &copyEncoder{copyFormat: f, types: types, columns: columns}
	e.isQuoted = slices.Repeat([]bool{f.quotesAll}, len(columns))
	for _, name := range f.quoted {
		at := slices.IndexFunc(columns, func(c cell.Column) bool { return strings.EqualFold(c.Name, name) })
		if at < 0 {
			return nil, query.Errorf(query.NoColumn, "COPY's force_quote names %.80q, which is no column of the result", name)
		}
		e.isQuoted[at] = true
	}
	special := append([]byte(escapedInText), f.delimiter)
	if f.isCSV {
		special = []byte{'\n', '\r', f.quote, f.delimiter}
	}
	for _, b := range special {
		e.special[b] = true
	}
	return e, nil
}

func (e *copyEncoder) appendHeader(dst []byte) []byte {
	for i, c := range e.columns {
		if i > 0 {
			dst = append(dst, e.delimiter)
		}
		dst = e.appendField(dst, []byte(c.Name), false)
	}
	return append(dst, '\n')
}

func (e *copyEncoder) appendRow(dst []byte, row cell.Cell) []byte {
	if e.isBinary {
		return e.appendBinaryRow(dst, row)
	}
	for i, value := range row.Parts() {
		if i > 0 {
			dst = append(dst, e.delimiter)
		}
		if value == nil {
			dst = append(dst, e.null...)
			continue
		}
		e.value = appendText(e.value[:0], value, &e.columns[i].Type)
		dst = e.appendField(dst, e.value, e.isQuoted[i])
	}
	return append(dst, '\n')
}

func (e *copyEncoder) appendBinaryRow(dst []byte, row cell.Cell) []byte {
	dst = binary.BigEndian.AppendUint16(dst, uint16(len(e.columns)))
	for i, value := range row.Parts() {
		if value == nil {
			dst = cell.AppendNull(dst)
			continue
		}
		var start int
		dst, start = cell.Begin(dst)
		dst = cell.End(appendBinary(dst, e.types, value, &e.columns[i].Type), start)
	}
	return dst
}

// In the text format each of these bytes becomes a backslash and the letter at the same place.
const escapedInText, escapeLetters = "\\\b\f\n\r\t\v", `\bfnrtv`

func (e *copyEncoder) appendField(dst, text []byte, isQuoted bool) []byte {
	if e.isCSV {
		// A reader would take these for a null, and for the end of the data.
		isQuoted = isQuoted || string(text) == e.null || len(e.columns) == 1 && bytes.Equal(text, []byte(`\.`))
	}
	switch {
	case !isQuoted && !slices.ContainsFunc(text, func(b byte) bool { return e.special[b] }):
		return append(dst, text...)
	case e.isCSV:
		dst = append(dst, e.quote)
		for _, b := range text {
			if b == e.quote || b == e.escape {
				dst = append(dst, e.escape)
			}
			dst = append(dst, b)
		}
		return append(dst, e.quote)
	}
	for _, b := range text {
		if e.special[b] {
			dst = append(dst, '\\')
			if at := strings.IndexByte(escapedInText, b); at >= 0 {
				b = escapeLetters[at]
			}
		}
		dst = append(dst, b)
	}
	return dst
}
