package decode

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/schema"
)

// A change event says in its source where and when the change was made. row_source.go keeps chosen fields of the
// source as columns, key_source.go adds them to keys, and key_origin.go tells source tables apart.

// sourceField is a field of the source that a setting names.
type sourceField struct {
	name   string
	column []byte
	// flatNames are what the transform that flattens events may call it.
	flatNames [2]string
}

// sourceSettings are what a decoder takes from the source of its change events.
type sourceSettings struct {
	// keySource has the fields of key_source, and sourceColumns the other fields of source_columns.
	keySource, sourceColumns []sourceField
	// storedKeySource and storedSourceColumns are the two settings as schema.DecodeSettings stores them.
	storedKeySource, storedSourceColumns string
	// addedColumns names all the columns that the source may give a row.
	addedColumns []string
}

func parseSourceFields(names []string) (fields []sourceField, stored string, err error) {
	names = slices.Clone(names)
	for i := range names {
		names[i] = strings.TrimPrefix(names[i], "source.")
		name := names[i]
		switch {
		case name == "":
			return nil, "", errors.New("a field's name is empty")
		case slices.Contains(names[:i], name):
			return nil, "", fmt.Errorf("%s is named twice", name)
		}
		fields = append(fields, sourceField{
			name: name, column: []byte(schema.SourceColumn(name)),
			flatNames: [2]string{"__source_" + name, "__" + name},
		})
	}
	if len(names) > 0 {
		stored = fmt.Sprintf("%q", slices.Sorted(slices.Values(names)))
	}
	return fields, stored, nil
}

// checkSource reports a setting about the source that contradicts a table's stored state.
func (s *sourceSettings) checkSource(state State) error {
	if state.Decoding.Mode == schema.Undecided {
		return nil
	}
	stored := state.Decoding.Sources
	return cmp.Or(
		schema.CheckSetting("key_source", s.storedKeySource, stored.Key),
		schema.CheckSetting("source_columns", s.storedSourceColumns, stored.Columns))
}
