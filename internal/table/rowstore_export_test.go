package table

import (
	"context"
	"path/filepath"
	"time"
)

// RowStoreFiles returns the names of the files that the table's row store uses.
func (t *Table) RowStoreFiles() (names []string) {
	for _, s := range t.rows.store.Segments() {
		names = append(names, filepath.Base(s.Path()))
	}
	return names
}

// RowStoreRows counts the rows in those files.
func (t *Table) RowStoreRows() (rows int) {
	for _, s := range t.rows.store.Segments() {
		rows += int(s.Rows)
	}
	return rows
}

// RowStoreEraseOverdue is the row store's part of EraseOverdue.
func (t *Table) RowStoreEraseOverdue(within time.Duration) bool {
	return t.rows.eraseOverdue(t.now().Add(-within).UnixMilli())
}

// MaintainRowStore is the row store's part of Maintain.
func (t *Table) MaintainRowStore(ctx context.Context) error {
	_, err := t.rows.maintain(ctx, false)
	return err
}
