package decode

import "github.com/frazil-io/frazil/internal/schema"

// Keyed reports whether a table with the choice is keyed, or will be whatever its first record is.
func (d *Decoder) Keyed(choice schema.Choice) bool {
	mode := choice.Mode
	if mode == schema.Undecided {
		mode, _ = d.mode(&change{tombstone: true}) // a tombstone says nothing of the mode
	}
	return mode == schema.Keyed
}
