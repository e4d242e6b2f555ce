package inspect

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/axiomhq/hyperloglog"
	"github.com/zeebo/xxh3"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
)

// maxBoundBytes is how much of a text or a binary a range shows.
const maxBoundBytes = 256

// tally holds what has been seen of one column.
type tally struct {
	values   int64
	min, max column.Node
	distinct hyperloglog.Sketch
}

// ComputeStats describes the values of a namespace. It reads them all when it is asked, so
// that ingest pays nothing and superseded rows do not count.
func ComputeStats(ctx context.Context, loaded table.Loaded, ns table.Namespace) (Stats, error) {
	s := loaded.Snapshot
	out := Stats{Table: loaded.Name(), Namespace: ns.String(), Snapshot: s.ID, Stale: loaded.Stale}
	fields, tallies := ns.Schema(s.Schema).Layout(), map[int]*tally{}
	for _, f := range fields {
		tallies[f.ID] = &tally{}
	}
	for rows, err := range loaded.Scan(ctx, s.Lists[ns].Parts, nil) {
		if err != nil {
			return out, err
		}
		out.Rows += int64(rows.Len)
		for i, f := range rows.Schema.Layout() {
			tallies[f.ID].add(f.Type, column.Dense(f.Type, rows.Columns[i]))
		}
	}
	for _, f := range fields {
		t := tallies[f.ID]
		c := ColumnStats{Name: f.Name, Type: f.Type.String(), Nulls: out.Rows - t.values}
		if !f.Type.Kind.Nested() {
			c.Min, c.Max = formatBound(t.min), formatBound(t.max)
			c.Distinct = new(min(t.distinct.Estimate(), uint64(t.values)))
		}
		out.Columns = append(out.Columns, c)
	}
	return out, nil
}

func (t *tally) add(of schema.Type, values arrow.Array) {
	t.values += int64(values.Len() - values.NullN())
	if of.Kind.Nested() {
		return
	}
	var (
		value  column.Value
		number [16]byte
	)
	for i := range values.Len() {
		value = column.AppendCell(value[:0], of, values, i)
		n := &value[0]
		switch n.Kind {
		case schema.Null:
			continue
		case schema.String, schema.Binary:
			t.distinct.InsertHash(xxh3.Hash(n.Bytes))
			n.Bytes = n.Bytes[:min(len(n.Bytes), maxBoundBytes)]
		default:
			binary.LittleEndian.PutUint64(number[:], uint64(n.Int))
			binary.LittleEndian.PutUint64(number[8:], uint64(n.High))
			t.distinct.InsertHash(xxh3.Hash(number[:]))
		}
		if t.min.Kind == schema.Null || n.Compare(&t.min) < 0 {
			t.min, t.min.Bytes = *n, slices.Clone(n.Bytes)
		}
		if t.max.Kind == schema.Null || n.Compare(&t.max) > 0 {
			t.max, t.max.Bytes = *n, slices.Clone(n.Bytes)
		}
	}
}

func formatBound(bound column.Node) json.RawMessage {
	if bound.Kind == schema.Null {
		return nil
	}
	for bound.Kind == schema.String && !utf8.Valid(bound.Bytes) { // it was cut within a character
		bound.Bytes = bound.Bytes[:len(bound.Bytes)-1]
	}
	return column.Value{bound}.AppendJSON(nil)
}
