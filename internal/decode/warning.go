package decode

import (
	"slices"
	"strings"
)

// maxWarningBytes bounds a text that every commit repeats.
const maxWarningBytes = 4 << 10

// warn gives the table a warning if it accepts the change. The warning stays until the table is
// rebuilt. It is one line, and must quote no value of a record.
func (r *reader) warn(warning string) {
	have := r.change.choice.Warnings
	if !strings.Contains(have, warning) && len(have) < maxWarningBytes {
		r.nextChoice().Warnings = have + strings.ReplaceAll(warning, "\n", " ") + "\n"
	}
}

// Warnings describes what a user should know of how a table's records were read.
func (d *Decoder) Warnings(s State) []string {
	stored := strings.FieldsFunc(s.Choice.Warnings, func(c rune) bool { return c == '\n' })
	if l := s.Schema.Lineage; l != nil {
		stored = append(stored, l.Warnings...)
	}
	return slices.Concat(d.envelopeWarnings(s), sourceTableWarnings(&s.Choice), stored)
}
