package decode

import (
	"errors"
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// sourceColumnAdder adds to a row the columns that come from its event's source.
type sourceColumnAdder struct {
	*workspace
	origins    *originTracker
	added, row column.Value
}

// addSourceColumns adds the columns from the source to the change's row, which is complete, and not yet
// masked. A delete gets a row of these alone.
func (s *sourceColumnAdder) addSourceColumns(c *change) error {
	hasOrigin := namesOrigins(c.decoding.DecodeSettings) && c.op == schema.Upsert
	if len(s.sourceColumns) == 0 && !hasOrigin || c.tombstone || c.isGiven {
		return nil
	}
	if c.event.Op == envelope.None {
		if len(s.sourceColumns) > 0 {
			s.decoding.Warn("source_columns is set, but a record is not a change event, and so has no source")
		}
		return nil
	}
	s.added = append(s.added[:0], column.Node{Kind: schema.Struct})
	for i := range s.sourceColumns {
		f := &s.sourceColumns[i]
		v := c.sourceValue(f)
		if v == nil {
			s.decoding.Warn(fmt.Sprintf("source_columns names %q, but a change event has no such field in its source: "+
				"check its spelling", f.name))
			v = column.Value{{}}
		}
		s.added = appendNamed(s.added, f.column, v)
	}
	if hasOrigin {
		s.added = append(s.added, originNode(s.origins.origin))
	}
	s.added.Close(0)
	if err := s.scratch.Hold(len(s.added)*s.scratch.ValueBytes + s.added.Size()*s.scratch.TextBytes); err != nil {
		return err
	}
	if c.op == schema.Delete {
		s.setDeleteRow(c)
		return nil
	}
	// A row that was completed from the previous one has that one's values in these columns.
	s.row = append(s.row[:0], c.row[0])
	for field := range c.row.Parts() {
		if !c.incomplete || s.added.Field(string(field[0].Name)) == nil {
			s.row = append(s.row, field...)
		}
	}
	s.row = append(s.row, s.added[1:]...)
	s.row.Close(0)
	c.row = s.row
	return nil
}

// setDeleteRow makes the added columns the row of a delete, and converts them, since only the row of an upsert is
// converted later. If that fails the delete goes on without them, since rejecting it would leave its row in the
// table.
func (s *sourceColumnAdder) setDeleteRow(c *change) {
	c.row = s.added
	if s.overrides != nil {
		converted, err := s.overrides.Apply(s.row[:0], s.added, s.overrideContext(c.declared.plan))
		s.row, c.row = converted, converted
		if err != nil {
			c.row = nil
		}
	}
	if c.fields == nil {
		c.fields = column.Value{{Kind: schema.Struct}}
	}
}

var errMaskedClash = errors.New("the table adds a column of this name, so a mask cannot tell the two apart: " +
	"rename the field at its source")

// renameClashes gives a suffix to each of the event's own fields that is named like a column from the source.
func renameClashes(w *workspace) error {
	c := &w.change
	if !hasUnderscoredName(c.row) {
		return nil
	}
	for i := 1; i < len(c.row); i += 1 + int(c.row[i].Inner) {
		name := c.row[i].Name
		if !slices.Contains(w.addedColumns, string(name)) {
			continue
		}
		if w.isMasked(string(name)) {
			return plan.In(name, errMaskedClash)
		}
		free := string(name)
		for n := 2; c.row.Field(free) != nil; n++ {
			free = fmt.Sprintf("%s_%d", name, n)
		}
		c.row[i].Name = []byte(free)
		c.declared.rebuilt = true // The schema declares it under its old name.
	}
	return nil
}

// hasUnderscoredName is a quick test that most rows fail: every column from the source starts with an underscore.
func hasUnderscoredName(row column.Value) bool {
	for i := range row {
		if name := row[i].Name; len(name) > 0 && name[0] == '_' {
			return true
		}
	}
	return false
}
