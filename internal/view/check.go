package view

import (
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/table"
)

// MaxSQLBytes bounds a view's query.
const MaxSQLBytes = 64 << 10

// CheckName refuses a name that no table can have.
func CheckName(name string) error {
	if !table.IsValidName(name) {
		return failure.Errorf(failure.Invalid, "the name %.249q must be 1 to %d of a-z, 0-9 and _", name, table.MaxNameLength)
	}
	return nil
}

// Check refuses a definition with a bad name, or a query that is empty or too long. It does not read the query.
func (d Definition) Check() error {
	switch {
	case d.SQL == "":
		return failure.New(failure.Invalid, "a view needs a query, in sql")
	case len(d.SQL) > MaxSQLBytes:
		return failure.Errorf(failure.Invalid, "a view's query may have at most %d bytes, and this has %d: "+
			"split it into views that read each other", MaxSQLBytes, len(d.SQL))
	default:
		return CheckName(d.Name)
	}
}
