package decode

import (
	"fmt"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/mongo"
	"github.com/frazil-io/frazil/internal/schema"
)

// rowCompleter completes a row that is a patch, is partial or has placeholders, from its key's previous row.
type rowCompleter struct {
	*workspace
	completed column.Value
}

// complete gives the change what it lacks from its previous row, and counts the
// placeholders that stay null.
func (r *rowCompleter) complete(c *change, previous column.Value) (unavailable int, err error) {
	switch {
	case c.row != nil:
		unavailable = r.fillPlaceholders(c, previous)
	case previous == nil:
		return 0, fmt.Errorf(`field "updateDescription": the update lists only what changed, and the table has `+
			"no row to apply that to; snapshot the collection, or %s", c.event.FullDocumentAdvice())
	default:
		r.completed, err = mongo.Patch(r.completed[:0], previous, c.event.Changes, &r.scratch)
		if err != nil && r.masks != nil {
			err = fmt.Errorf("%w; if that part is masked, %s", err, c.event.FullDocumentAdvice())
		}
	}
	c.row = r.completed
	return unavailable, err
}

// fillPlaceholders writes the row to r.completed with previous values for its placeholders,
// and if it is partial for the columns that it lacks.
func (r *rowCompleter) fillPlaceholders(c *change, previous column.Value) (unavailable int) {
	r.completed = append(r.completed[:0], c.row[0])
	for i := 1; i < len(c.row); i += len(c.row.At(i)) {
		field, name := c.row.At(i), c.row[i].Name
		if !r.placeholder.Is(field) {
			r.completed = append(r.completed, field...)
		} else if kept := fieldOf(string(name), previous); kept != nil {
			r.completed = append(r.completed, kept...)
		} else {
			r.completed = append(r.completed, column.Node{Name: name})
			if r.masks == nil || !r.masks.Drops(string(name)) {
				unavailable++
				r.warnOfLostValue(name)
			}
		}
	}
	if c.event.Partial && previous != nil {
		r.keepAbsent(c.row, previous)
	}
	r.completed.Close(0)
	return unavailable
}

// warnOfLostValue names the first few columns that a placeholder has left null.
func (r *rowCompleter) warnOfLostValue(name []byte) {
	const (
		lead       = "an update left out the unchanged large value of "
		maxColumns = 3
	)
	if strings.Count(r.change.decoding.Warnings, lead) < maxColumns {
		r.decoding.Warn(fmt.Sprintf(lead+"%.100q, and the table had none to keep, so it is null in that row. "+
			"The column was renamed, the row's key changed, or Kafka dropped its earlier record. "+
			"Take a new snapshot of the source table; in Postgres, REPLICA IDENTITY FULL prevents this", name))
	}
}

// keepAbsent appends to r.completed the fields of previous that the row lacks.
func (r *rowCompleter) keepAbsent(row, previous column.Value) {
	inRow := column.IndexOf(row)
	for field := range previous.Parts() {
		if field[0].Kind != schema.Null && inRow.Find(field[0].Name) == nil {
			r.completed = append(r.completed, field...)
		}
	}
}
