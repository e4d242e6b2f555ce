package column

import "github.com/frazil-io/frazil/internal/schema"

// Slot is one of a builder's own columns, for a parser that adds a row's values as it meets them and so makes no
// Value of the row. That takes the place of Builder.Set. If a value does not fit, the parser must call DropRow.
type Slot vector

// FirstSlot returns the column that came first in the last row, or nil.
func (b *Builder) FirstSlot() *Slot { return (*Slot)(b.row.firstPart) }

// FindSlot returns the column with a source name, or nil. It will be expected after previous, or first if that is nil.
func (b *Builder) FindSlot(source []byte, previous *Slot) *Slot {
	part := b.row.bySource[string(source)]
	switch {
	case part == nil:
	case previous == nil:
		b.row.firstPart = part
	default:
		previous.nextPart = part
	}
	return (*Slot)(part)
}

// DropRow removes the values of a row that has not been ended.
func (b *Builder) DropRow() {
	for _, part := range b.row.parts {
		part.truncate(b.rows)
	}
}

// Next returns the column that followed this one last time, or nil.
func (s *Slot) Next() *Slot { return (*Slot)(s.nextPart) }

// PlainName returns the column's source name if that is ASCII which JSON does not escape, and otherwise "".
func (s *Slot) PlainName() string { return s.plainName }

// Place returns the column's index among the schema's fields.
func (s *Slot) Place() int { return s.place }

// Open readies the column for a value of the row with the index. It reports false if the row has one already.
func (s *Slot) Open(row int) bool { return len(s.valid)+s.skipped == row || s.openAfterGap(row) }

func (s *Slot) openAfterGap(row int) bool {
	v := (*vector)(s)
	if v.rows() > row {
		return false
	}
	v.skipTo(row)
	return true
}

// TakesAnyText reports whether AddText may be called.
func (s *Slot) TakesAnyText() bool { return s.anyText }

// Kind returns the kind of the column's type.
func (s *Slot) Kind() schema.Kind { return s.typ.Kind }

// AddText adds a string.
func (s *Slot) AddText(text []byte) { (*vector)(s).addBytes(text) }

// AddBits adds the bits of a long that a double would not round, or of a finite double, to a column of that kind.
func (s *Slot) AddBits(bits uint64) { (*vector)(s).add64(bits) }

// AddBool adds 0 or 1 to a column of booleans.
func (s *Slot) AddBool(flag byte) {
	s.data = append(s.data, flag)
	s.valid = append(s.valid, 1)
}

// Add adds any value, and reports whether it fits.
func (s *Slot) Add(v Value) bool { return (*vector)(s).add(v) }

func plainName(source string) string {
	for _, c := range []byte(source) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			return ""
		}
	}
	return source
}
