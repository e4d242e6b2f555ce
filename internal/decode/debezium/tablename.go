package debezium

import (
	"bytes"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// RouterFields are the names that Debezium's topic routers give their field of the key by default.
var RouterFields = []string{"__dbz__physicalTableIdentifier", "__dbz__sourceIdentifier"}

// TableName holds a copy of the fields of an event's source that together name its table. Any may be empty.
type TableName struct {
	parts [partCount][]byte
	// nodes is the length of the source that it was read from, and positions says where each part was in it.
	nodes     int
	positions [partCount]position
}

// position locates a field of a source, or the zero value. The names of the parts' fields all differ in length.
type position struct{ at, nameLength int }

const (
	serverPart = iota // the connector's topic prefix, which tells apart servers whose databases have the same names
	databasePart
	schemaPart
	tablePart
	partCount
)

// Read takes the name from source, which may be nil.
func (n *TableName) Read(source column.Value) {
	n.nodes, n.positions = len(source), [partCount]position{}
	for part := range n.parts {
		n.parts[part] = n.parts[part][:0]
	}
	for i := 1; i < len(source); i += 1 + int(source[i].Inner) {
		field, part := &source[i], 0
		switch string(field.Name) {
		case "name":
			part = serverPart
		case "db":
			part = databasePart
		case "schema":
			part = schemaPart
		case "table", "collection":
			part = tablePart
		default:
			continue
		}
		if len(n.parts[part]) == 0 {
			n.positions[part] = position{i, len(field.Name)}
			if field.Kind == schema.String {
				n.parts[part] = append(n.parts[part], field.Bytes...)
			}
		}
	}
}

// IsKnown reports whether the source named a table.
func (n *TableName) IsKnown() bool { return len(n.parts[tablePart]) > 0 }

// IsRepeatedIn reports whether source has the same name in the same places. It is quicker than Read.
func (n *TableName) IsRepeatedIn(source column.Value) bool {
	if len(source) != n.nodes {
		return false
	}
	for part := range n.positions {
		p := &n.positions[part]
		if p.at > 0 && (len(source[p.at].Name) != p.nameLength || !bytes.Equal(source[p.at].Bytes, n.parts[part])) {
			return false
		}
	}
	return true
}

// Append appends the parts with dots between them. It quotes a part that has a dot of its own.
func (n *TableName) Append(dst []byte) []byte {
	start := len(dst)
	for _, part := range n.parts {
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
func (n *TableName) DefaultTopic() string { return string(n.parts[serverPart]) + n.topicSuffix() }

// Names reports whether the topic is named after the table, under any prefix.
func (n *TableName) Names(topic string) bool {
	return strings.HasSuffix("."+strings.ToLower(topic), strings.ToLower(n.topicSuffix()))
}

func (n *TableName) topicSuffix() string {
	within := n.parts[schemaPart]
	if len(within) == 0 {
		within = n.parts[databasePart]
	}
	return "." + string(within) + "." + string(n.parts[tablePart])
}
