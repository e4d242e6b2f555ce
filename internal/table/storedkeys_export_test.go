package table

import "github.com/frazil-io/frazil/internal/table/keyindex"

// TuneKeyIndex must be called before the table has a writer, or is maintained.
func (t *Table) TuneKeyIndex(tuning keyindex.Tuning) { t.storedKeys.files.Tune(tuning) }

// StoredKeyBytes returns the size of the key index's files that are in use.
func (t *Table) StoredKeyBytes() (int64, error) {
	err := t.storedKeys.files.Load(t.storedKeys.describeHead())
	return t.KeyFileBytes(), err
}
