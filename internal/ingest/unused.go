package ingest

import (
	"fmt"

	"github.com/frazil-io/frazil/internal/schema"
)

// unusedSettings describes the settings that can do nothing for a table of its name and mode.
func (f *follower) unusedSettings(mode schema.Mode) []string {
	warnings := f.settings.UnusedInMode(mode, f.service.hasOnly)
	if f.settings.Name != f.name {
		warnings = append(warnings, fmt.Sprintf("name would be %s, but a table cannot be renamed, even by a rebuild: "+
			"set name: %s for topic %s", f.settings.Name, f.name, f.topic))
	}
	return warnings
}

// logUnusedSettings logs them once, as soon as the table's mode is known.
func (f *follower) logUnusedSettings() {
	mode := f.writer.Decoding().Mode
	if f.loggedUnused || mode == schema.Undecided {
		return
	}
	f.loggedUnused = true
	for _, warning := range f.unusedSettings(mode) {
		f.log.Warn(warning)
	}
}

// hasOnly reports whether every table is known to have the mode. One node of a cluster cannot tell.
func (s *Service) hasOnly(mode schema.Mode) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, f := range s.followers {
		if head := f.head(); head == nil || head.Decoding.Mode != mode {
			return false
		}
	}
	return s.Share == nil
}
