//go:build cgo

package duck

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	c "github.com/duckdb/duckdb-go-bindings"

	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/worker"
)

const (
	replyBytes = 128 << 10
	// maxRowBytes bounds what the gateway must hold of a result.
	maxRowBytes = 64 << 20
)

// result is a statement that is running.
type result struct {
	prepared c.PreparedStatement
	isKept   bool // the prepared statement is one of the kept plans
	handle   c.Result
	columns  []cell.Column
	shapes   []shape

	chunk     c.DataChunk
	vectors   []vector
	row, rows int // of the chunk
	buffer    []byte
	isDone    bool
}

func (db *database) stream(s worker.Statement, planID uint64) (*result, error) {
	r, err := db.start(s, planID)
	if err != nil || !slices.ContainsFunc(r.shapes, func(s shape) bool { return s.unreadable }) {
		return r, err
	}
	// DuckDB formats the rare types itself.
	columns := r.columns
	list := make([]string, len(r.shapes))
	for i, shape := range r.shapes {
		list[i] = fmt.Sprintf("#%d", i+1)
		switch {
		case shape.unreadable && shape.Kind.Nested():
			list[i] += "::JSON"
		case shape.unreadable:
			list[i] += "::VARCHAR"
		}
	}
	r.close()
	s.SQL = "SELECT " + strings.Join(list, ", ") + " FROM (" + s.SQL + ")"
	if r, err = db.start(s, planID); err == nil {
		r.columns = columns
	}
	return r, err
}

func (db *database) start(s worker.Statement, planID uint64) (r *result, err error) {
	r = &result{isKept: planID != 0}
	if r.isKept {
		r.prepared, err = db.kept.prepare(planKey{planID, s.SQL})
	} else {
		r.prepared, err = prepare(db.connection, s.SQL)
	}
	if err != nil {
		return nil, err
	}
	// That function is deprecated, but the C interface has no other way to stream.
	if err := r.run(s.Values, c.ExecutePreparedStreaming); err != nil {
		r.close()
		return nil, err
	}
	for i := range c.ColumnCount(&r.handle) {
		s := shapeOf(c.ColumnLogicalType(&r.handle, i))
		r.shapes = append(r.shapes, s)
		r.columns = append(r.columns, s.column(c.ColumnName(&r.handle, i)))
	}
	return r, nil
}

func (r *result) run(values []worker.Value, execute func(c.PreparedStatement, *c.Result) c.State) error {
	c.ClearBindings(r.prepared)
	for i, v := range values {
		// A value that cannot be bound is reported as missing when the statement runs.
		number := c.IdxT(i + 1)
		if v.Null {
			c.BindNull(r.prepared, number)
		} else {
			c.BindVarcharLength(r.prepared, number, v.Text, c.IdxT(len(v.Text)))
		}
	}
	if execute(r.prepared, &r.handle) != c.StateSuccess {
		return errors.New(c.ResultError(&r.handle))
	}
	return nil
}

func (r *result) next() (worker.Reply, error) {
	for r.buffer = r.buffer[:0]; len(r.buffer) < replyBytes; r.row++ {
		for r.row == r.rows {
			if more, err := r.fetch(); !more {
				return worker.Reply{Rows: r.buffer}, err
			}
		}
		row, start := cell.Begin(r.buffer)
		for i := range r.vectors {
			row = r.vectors[i].appendCell(row, r.row)
		}
		if len(row)-start > maxRowBytes {
			return worker.Reply{}, fmt.Errorf("a row of the result is over %d MiB: select less of it", maxRowBytes>>20)
		}
		r.buffer = cell.End(row, start)
	}
	return worker.Reply{Rows: r.buffer, More: true}, nil
}

func (r *result) fetch() (bool, error) {
	c.DestroyDataChunk(&r.chunk)
	if r.chunk = c.FetchChunk(r.handle); r.chunk.Ptr == nil {
		if message := c.ResultError(&r.handle); message != "" {
			return false, errors.New(message)
		}
		r.isDone = true
		return false, nil
	}
	r.row = 0
	r.rows = int(c.DataChunkGetSize(r.chunk))
	r.vectors = r.vectors[:0]
	for i := range r.shapes {
		r.vectors = append(r.vectors, vectorOf(c.DataChunkGetVector(r.chunk, c.IdxT(i)), &r.shapes[i]))
	}
	return true, nil
}

func (r *result) close() {
	c.DestroyDataChunk(&r.chunk)
	c.DestroyResult(&r.handle)
	if !r.isKept {
		c.DestroyPrepare(&r.prepared)
	}
}
