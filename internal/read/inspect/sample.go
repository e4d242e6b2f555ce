// Package inspect describes a table for a person to look at: its schemas, its
// chunks and a few of its rows. Every answer has a bound on its size. All but
// ComputeStats have a bound on their work too.
package inspect

import (
	"encoding/json"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// A sample's cells share sampleBytes evenly, and a wide table gets fewer rows.
const (
	sampleBytes = 4 << 20
	sampleCells = 16 << 10
)

// Formatter formats the rows of one sample, under the latest of their schemas.
type Formatter struct {
	// Limit is how many rows the sample may have.
	Limit int

	schema    *schema.Schema
	layout    []schema.Field
	cellBytes int
}

// NewFormatter returns a formatter for up to limit rows, which is at least one.
func NewFormatter(s *schema.Schema, limit int) Formatter {
	layout := s.Layout()
	limit = max(min(limit, sampleCells/len(layout)), 1)
	return Formatter{Limit: limit, schema: s, layout: layout, cellBytes: sampleBytes / (limit * len(layout))}
}

// Empty returns a sample with the columns, and no rows yet.
func (s Formatter) Empty() Sample {
	out := Sample{Rows: [][]json.RawMessage{}}
	for _, f := range s.layout {
		out.Columns = append(out.Columns, Field{Name: f.Name, Type: f.Type.String(), Key: f.Key})
	}
	return out
}

// Format returns the first n of the rows, or all if they are fewer.
func (s Formatter) Format(rows column.Rows, n int) ([][]json.RawMessage, error) {
	rows, err := rows.Cast(s.schema)
	if err != nil {
		return nil, err
	}
	out := make([][]json.RawMessage, min(n, rows.Len))
	for i := range out {
		for c, f := range s.layout {
			out[i] = append(out[i], s.cell(f.Type, rows.Columns[c], i))
		}
	}
	return out, nil
}

func (s Formatter) cell(t schema.Type, values arrow.Array, i int) json.RawMessage {
	values, i = column.Locate(values, i)
	whole := column.AppendCellJSON(nil, t, values, i)
	if len(whole) <= s.cellBytes {
		return whole
	}
	if !t.Kind.Nested() {
		whole = column.AppendCell(nil, t, values, i).AppendText(nil)
	}
	if len(whole) <= s.cellBytes {
		return column.AppendQuoted(nil, whole)
	}
	return column.AppendQuoted(nil, []byte(strings.ToValidUTF8(string(whole[:s.cellBytes]), "")+"…"))
}
