package lookup

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/valueindex"
)

// errNotIndexed is the error of a selection whose path has no index.
type errNotIndexed struct{ table, path string }

func (e errNotIndexed) Error() string {
	return fmt.Sprintf("table %s has no index on %.80q: to look rows up by it, add it to the setting index",
		e.table, e.path)
}

func (errNotIndexed) Unwrap() error { return failure.Invalid }

// findIndex returns the index of the path that a user has typed.
// It returns nil if the settings name the path, and no row has had it yet.
func findIndex(at table.Loaded, options *table.Options, typed string) (*table.IndexInfo, error) {
	columns, indexes := at.Snapshot.Schema, at.Indexes()
	name := spellingOf(columns, options, typed)
	path, err := valueindex.Resolve(columns, name)
	for i, index := range indexes {
		// The key's index serves its first column, if lookup_prefix has asked for that.
		if err == nil && index.Paths[0].Equal(path) && !index.IsWanted && (!index.IsKey || len(options.Prefix) > 0) {
			return &indexes[i], nil
		}
	}
	awaitsPrefix := len(columns.Fields) == 0 && len(options.Prefix) > 0 && isSameName(options.Prefix[0], name)
	switch similar := columns.Named(columns.Fields, name); {
	case !slices.Contains(options.Index, name) && !awaitsPrefix:
		return nil, errNotIndexed{at.Name(), name}
	case errors.Is(err, valueindex.ErrNestedPath):
		return nil, failure.Errorf(failure.Invalid, "table %s has no index on %.80q, because %v", at.Name(), name, err)
	case similar >= 0: // an answer of no rows would hide the mistake
		return nil, failure.Errorf(failure.Invalid, "table %s has no column %.80q, but has %.80q: to look rows up "+
			"by that, add it to the setting index in that spelling", at.Name(), name, columns.Fields[similar].Name)
	default:
		return nil, nil
	}
}

// spellingOf returns a typed path as the table or its settings write it. Spaces and letter case are
// overlooked only if it names nothing as it is, since two fields or keys may differ in just those.
func spellingOf(columns *schema.Schema, options *table.Options, typed string) string {
	for _, name := range []string{typed, strings.TrimSpace(typed)} {
		_, err := valueindex.Resolve(columns, name)
		if !errors.Is(err, valueindex.ErrNoSuchPath) || slices.Contains(options.Index, name) {
			return name
		}
	}
	if i := slices.IndexFunc(options.Index, func(entry string) bool { return isSameName(entry, typed) }); i >= 0 {
		return options.Index[i]
	}
	if place := columns.Named(columns.Fields, typed); place >= 0 {
		return columns.Fields[place].Name
	}
	return typed
}

func isSameName(setting, typed string) bool {
	return strings.EqualFold(setting, strings.TrimSpace(typed))
}
