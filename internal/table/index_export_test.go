package table

import "path/filepath"

// IndexFiles returns the names of the files that the table's value indexes use.
func (t *Table) IndexFiles() (names []string) {
	for _, e := range t.values.follow().entries {
		v := e.index.Hold()
		for _, r := range v.Runs {
			if !r.IsInMemory() {
				names = append(names, filepath.Base(r.Path()))
			}
		}
		v.Release()
	}
	return names
}
