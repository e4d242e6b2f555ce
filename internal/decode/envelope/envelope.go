// Package envelope reads the change events that CDC tools wrap their rows in. It works on decoded
// values, whatever format they came in.
package envelope

import "github.com/frazil-io/frazil/internal/column"

// Reader reads the envelopes of one table's values. It belongs to one goroutine.
type Reader struct{}

// Append appends the events that the struct v holds. A value in no envelope gives one event whose
// op is None, and a control event gives none.
func (r *Reader) Append(dst []Event, v column.Value) ([]Event, error) {
	e, err := readDebezium(v)
	return append(dst, e), err
}
