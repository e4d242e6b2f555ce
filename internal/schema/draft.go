package schema

import "strings"

// Draft is the decode settings that a table will have if it accepts the row that is being read. Most rows change
// nothing, so it points to the table's own settings until it is edited.
type Draft struct {
	*DecodeSettings
	edited DecodeSettings
}

// Edit returns a copy of the settings that may be changed. Later calls return the same copy.
func (d *Draft) Edit() *DecodeSettings {
	if !d.IsEdited() {
		d.edited = *d.DecodeSettings
		d.DecodeSettings = &d.edited
	}
	return d.DecodeSettings
}

// IsEdited reports whether Edit has been called since DecodeSettings was set.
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
