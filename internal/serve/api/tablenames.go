package api

import "github.com/frazil-io/frazil/internal/serve/gate"

// TableNames is what drops and renames tables.
type TableNames interface{}

func registerTableNames(*gate.Gate, *gate.Slots, TableNames) {}
