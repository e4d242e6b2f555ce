package schema

import "strings"

// Draft is the choice that a table will have if it accepts the row that is being read. Most rows
// change nothing, so it is the table's own choice until it is edited.
type Draft struct {
	*DecodeSettings
	edited DecodeSettings
}

// Edit returns the choice to be altered.
func (d *Draft) Edit() *DecodeSettings {
	if !d.IsEdited() {
		d.edited = *d.DecodeSettings
		d.DecodeSettings = &d.edited
	}
	return d.DecodeSettings
}

// IsEdited reports whether Edit has been called since Choice was set.
func (d *Draft) IsEdited() bool { return d.DecodeSettings == &d.edited }

// maxWarningBytes bounds a text that every commit repeats.
const maxWarningBytes = 4 << 10

// Warn adds a warning, which stays until the table is rebuilt. It must quote no value of a record.
func (d *Draft) Warn(warning string) {
	warning = strings.ReplaceAll(warning, "\n", " ")
	if !strings.Contains(d.Warnings, warning) && len(d.Warnings) < maxWarningBytes {
		d.Edit().Warnings += warning + "\n"
	}
}
