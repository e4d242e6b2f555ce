package decode

import (
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/decode/serde"
	"github.com/frazil-io/frazil/internal/schema"
)

// Warnings describes what a user should know of how a table's records were read.
func (d *Decoder) Warnings(s State) []string {
	stored := strings.FieldsFunc(s.Decoding.Warnings, func(c rune) bool { return c == '\n' })
	if l := s.Schema.Lineage; l != nil {
		stored = append(stored, l.Warnings...)
	}
	return slices.Concat(d.envelopeWarnings(s), sourceTableWarnings(&s.Decoding), stored)
}

// KeyWarnings returns those that follow from the keys which a table has stored, and that Warnings
// does not give. hasRow reports whether the table has a live row with a canonical key.
func (d *Decoder) KeyWarnings(s State, hasRow func(key []byte) bool) []string {
	hasKeyColumns := slices.ContainsFunc(s.Schema.Fields, func(f schema.Field) bool { return f.Key })
	if !s.Decoding.HasFirstRules() || hasKeyColumns || strings.Contains(s.Decoding.Warnings, serde.WarnPaddedBraces) {
		return nil
	}
	key := []byte(serde.EmptyObject)
	if masker := d.masks.Masker(new(plan.Scratch)); masker != nil {
		key = masker.Hash(key)
	}
	if !hasRow(key) {
		return nil
	}
	return []string{serde.WarnPaddedBraces}
}
