package envelope

import "bytes"

// OpHeader is where the transform that flattens events puts their op, if add.headers names it.
const OpHeader = "__op"

// SetFlatOp tells a flattened create or update what its op was. Any other op leaves it unknown.
func (e *Event) SetFlatOp(op []byte) {
	switch string(op) {
	case "c":
		e.UnknownOp = false
	case "r":
		e.UnknownOp, e.Snapshot = false, true
	case "u":
		e.UnknownOp, e.Op = false, Update
	}
}

func (e *Event) sourceText(name string) []byte {
	if e.Source == nil {
		return nil
	}
	if v := e.Source.Field(name); v != nil {
		return v[0].Bytes
	}
	return nil
}

// StartsSnapshot reports whether the event is the first row that a snapshot read from its table.
func (e *Event) StartsSnapshot() bool {
	return bytes.HasPrefix(e.sourceText("snapshot"), []byte("first"))
}

// EndsSnapshot reports whether the event is the last row that a snapshot read from its table.
func (e *Event) EndsSnapshot() bool {
	return bytes.HasPrefix(e.sourceText("snapshot"), []byte("last"))
}

// AlwaysHasOldRow reports whether the event is from a connector that cannot be set up to send
// only a part of the old row.
func (e *Event) AlwaysHasOldRow() bool {
	switch string(e.sourceText("connector")) {
	case "mysql", "mariadb", "sqlserver":
		return true
	default:
		return e.OldRow == OldRowWhole
	}
}
