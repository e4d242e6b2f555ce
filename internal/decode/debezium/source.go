package debezium

import (
	"bytes"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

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
	if e.source == nil {
		return nil
	}
	if v := e.source.Field(name); v != nil {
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
		return false
	}
}

// LooksLikeFiller reports whether v is a value that a connector makes up for a column which the
// database did not send: null, or the zero of a NOT NULL column's type in any of its encodings.
// A row may truly hold such a value, and a column's default is a filler that looks like none,
// so this is a reason to check and never a proof.
func LooksLikeFiller(v column.Value) bool {
	return !slices.ContainsFunc(v, func(n column.Node) bool { return !isZero(&n) })
}

func isZero(n *column.Node) bool {
	switch n.Kind {
	case schema.String:
		const zeroInBase64, emptyJSON = "AA==", "{}"
		digits := bytes.TrimPrefix(n.Bytes, []byte("1970-01-01"))
		return len(bytes.Trim(digits, "0.:+-TZ ")) == 0 ||
			string(n.Bytes) == zeroInBase64 || string(n.Bytes) == emptyJSON
	case schema.Binary:
		return len(bytes.Trim(n.Bytes, "\x00")) == 0
	default:
		return n.Int == 0 && n.High == 0
	}
}
