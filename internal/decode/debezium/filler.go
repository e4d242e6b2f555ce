package debezium

import (
	"bytes"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// LooksLikeFiller reports whether v is a value that a connector makes up for a column which the database did not
// send: null, or the zero of a NOT NULL column's type in any of its encodings. A row may truly hold such a value,
// and a column's default is a filler that does not look like one, so this is a reason to check and never a proof.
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
