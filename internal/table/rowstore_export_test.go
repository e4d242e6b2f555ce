package table

import "path/filepath"

// RowStoreFiles returns the names of the files that the table's row store uses.
func (t *Table) RowStoreFiles() (names []string) {
	for _, s := range t.rows.store.Segments() {
		names = append(names, filepath.Base(s.Path()))
	}
	return names
}
