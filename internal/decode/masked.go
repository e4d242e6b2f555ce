package decode

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/pin"
)

// settleMasks refuses the settings that need a value which a mask takes away,
// and tells the masks which objects are maps.
func (s *fieldSettings) settleMasks() error {
	if s.masks == nil {
		return nil
	}
	if covers, _ := s.masks.Covers(s.options.OrderBy); covers {
		return fmt.Errorf("order_by: %s is masked, and so has no order", s.options.OrderBy)
	}
	for name, how := range s.options.Aggregate {
		if covers, _ := s.masks.Covers(name); covers && how != aggregateLastNonNull {
			return fmt.Errorf("aggregate: %s is masked, and so has no %s", name, how)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(s.options.Columns)) {
		covers, within := s.masks.Covers(path)
		if !covers && pin.OnlyParses(s.options.Columns[path]) {
			continue // That is done before the masks apply.
		}
		isMap := strings.HasPrefix(strings.ToLower(strings.TrimSpace(s.options.Columns[path])), "map")
		if covers || within && !isMap || path == "." {
			return fmt.Errorf("columns: %q is masked, whole or in part, and so cannot be pinned", path)
		}
		if within {
			s.masks.StoreAsMap(path)
		}
	}
	return nil
}

// applyMasks masks the change's row, which must be complete, and its key's
// fields. previous is the row that completed it, if any did.
func (r *reader) applyMasks(previous column.Value) (err error) {
	c := &r.change
	if r.masker == nil {
		return nil
	}
	if c.declared.wrapped {
		r.masked, err = r.masker.ApplyWithin(r.masked[:0], c.row)
		c.row = r.masked
	} else if c.row != nil {
		r.masked, err = r.masker.Apply(r.masked[:0], c.row, previous)
		c.row = r.masked
	}
	if c.fields != nil && err == nil {
		r.keys.masked, err = r.masker.Apply(r.keys.masked[:0], c.fields, nil)
		c.fields = r.keys.masked
	}
	return err
}

// kept returns what the table may keep of a record beside its row.
func (r *reader) kept(rec *column.Record) *column.Record {
	if r.masker == nil {
		return rec
	}
	r.bare = column.Record{Partition: rec.Partition, Offset: rec.Offset, TimestampMillis: rec.TimestampMillis}
	return &r.bare
}
