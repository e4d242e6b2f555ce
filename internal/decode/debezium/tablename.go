package debezium

import (
	"bytes"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// RouterFields are the names that Debezium's topic routers give their field of the key by default.
var RouterFields = []string{"__dbz__physicalTableIdentifier", "__dbz__sourceIdentifier"}

// TableName holds the fields of an event's source that together name its table. Any may be empty.
type TableName [tablePart + 1][]byte

const (
	serverPart = iota // the connector's topic prefix, which tells apart servers whose databases have the same names
	databasePart
	schemaPart
	tablePart
)

// Read takes the name from source, which may be nil, and reports whether that names a table.
func (n *TableName) Read(source column.Value) bool {
	*n = TableName{}
	for i := 1; i < len(source); i += 1 + int(source[i].Inner) {
		field := &source[i]
		if field.Kind != schema.String {
			continue
		}
		switch string(field.Name) {
		case "name":
			n[serverPart] = field.Bytes
		case "db":
			n[databasePart] = field.Bytes
		case "schema":
			n[schemaPart] = field.Bytes
		case "table", "collection":
			if len(field.Bytes) > 0 {
				n[tablePart] = field.Bytes
			}
		}
	}
	return len(n[tablePart]) > 0
}

// Equal reports whether two names are spelled alike.
func (n *TableName) Equal(other *TableName) bool {
	for i := range n {
		if !bytes.Equal(n[i], other[i]) {
			return false
		}
	}
	return true
}

// Set makes n a copy of other, in n's own memory.
func (n *TableName) Set(other *TableName) {
	for i := range n {
		n[i] = append(n[i][:0], other[i]...)
	}
}

// Append appends the parts with dots between them. It quotes a part that has a dot of its own.
func (n *TableName) Append(dst []byte) []byte {
	start := len(dst)
	for _, part := range n {
		if len(part) == 0 {
			continue
		}
		if len(dst) > start {
			dst = append(dst, '.')
		}
		if bytes.IndexByte(part, '.') >= 0 || part[0] == '"' {
			dst = column.AppendQuoted(dst, part)
		} else {
			dst = append(dst, part...)
		}
	}
	return dst
}

// DefaultTopic returns the topic that the table has without routing. A router's field holds that by default.
func (n *TableName) DefaultTopic() string { return string(n[serverPart]) + n.topicSuffix() }

// Names reports whether the topic is named after the table, under any prefix.
func (n *TableName) Names(topic string) bool {
	return strings.HasSuffix("."+strings.ToLower(topic), strings.ToLower(n.topicSuffix()))
}

func (n *TableName) topicSuffix() string {
	within := n[schemaPart]
	if len(within) == 0 {
		within = n[databasePart]
	}
	return "." + string(within) + "." + string(n[tablePart])
}
