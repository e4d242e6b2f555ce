//go:build cgo

package duck

import (
	"fmt"
	"strings"

	c "github.com/duckdb/duckdb-go-bindings"

	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/token"
)

// shape is a type, and how DuckDB holds its values.
type shape struct {
	cell.Type
	stored c.Type
	length int // of an array
	parts  []shape
	// unreadable is set if it has a type within it that a vector cannot read.
	unreadable bool
}

var leaves = map[c.Type]cell.Type{
	c.TypeInvalid:     {Kind: cell.Unknown},
	c.TypeAny:         {Kind: cell.Unknown},
	c.TypeSQLNull:     {Kind: cell.Integer, Name: "INTEGER"},
	c.TypeBoolean:     {Kind: cell.Bool, Name: "BOOLEAN"},
	c.TypeTinyInt:     {Kind: cell.SmallInt, Name: "TINYINT"},
	c.TypeUTinyInt:    {Kind: cell.SmallInt, Name: "UTINYINT"},
	c.TypeSmallInt:    {Kind: cell.SmallInt, Name: "SMALLINT"},
	c.TypeUSmallInt:   {Kind: cell.Integer, Name: "USMALLINT"},
	c.TypeInteger:     {Kind: cell.Integer, Name: "INTEGER"},
	c.TypeUInteger:    {Kind: cell.BigInt, Name: "UINTEGER"},
	c.TypeBigInt:      {Kind: cell.BigInt, Name: "BIGINT"},
	c.TypeUBigInt:     {Kind: cell.Decimal, Name: "UBIGINT"},
	c.TypeHugeInt:     {Kind: cell.Decimal, Name: "HUGEINT"},
	c.TypeFloat:       {Kind: cell.Real, Name: "FLOAT"},
	c.TypeDouble:      {Kind: cell.Double, Name: "DOUBLE"},
	c.TypeVarchar:     {Kind: cell.Text, Name: "VARCHAR"},
	c.TypeBlob:        {Kind: cell.Blob, Name: "BLOB"},
	c.TypeUUID:        {Kind: cell.UUID, Name: "UUID"},
	c.TypeDate:        {Kind: cell.Date, Name: "DATE"},
	c.TypeTime:        {Kind: cell.Time, Name: "TIME"},
	c.TypeTimestamp:   {Kind: cell.Timestamp, Name: "TIMESTAMP"},
	c.TypeTimestampTZ: {Kind: cell.Timestamptz, Name: "TIMESTAMP WITH TIME ZONE"},
	c.TypeInterval:    {Kind: cell.Interval, Name: "INTERVAL"},
}

var jsonType = cell.Type{Kind: cell.JSON, Name: "JSON"}

// shapeOf reads a type, and destroys it.
func shapeOf(t c.LogicalType) (s shape) {
	if t.Ptr == nil {
		return s
	}
	defer c.DestroyLogicalType(&t)
	switch s.stored = c.GetTypeId(t); s.stored {
	case c.TypeDecimal:
		s.Kind = cell.Decimal
		s.Precision = c.DecimalWidth(t)
		s.Scale = c.DecimalScale(t)
		s.stored = c.DecimalInternalType(t)
		s.Name = fmt.Sprintf("DECIMAL(%d,%d)", s.Precision, s.Scale)
	case c.TypeList:
		s.Kind = cell.List
		s.Name = s.add("", c.ListTypeChildType(t)) + "[]"
	case c.TypeArray:
		s.Kind = cell.List
		s.length = int(c.ArrayTypeArraySize(t))
		s.Name = fmt.Sprintf("%s[%d]", s.add("", c.ArrayTypeChildType(t)), s.length)
	case c.TypeMap:
		s.Kind = cell.Map
		s.Name = fmt.Sprintf("MAP(%s, %s)", s.add("", c.MapTypeKeyType(t)), s.add("", c.MapTypeValueType(t)))
	case c.TypeStruct:
		fields := make([]string, c.StructTypeChildCount(t))
		for i := range fields {
			name := c.StructTypeChildName(t, c.IdxT(i))
			if name == "" {
				name = fmt.Sprintf("f%d", i+1)
			}
			fields[i] = token.QuoteName(name) + " " + s.add(name, c.StructTypeChildType(t, c.IdxT(i)))
		}
		s.Kind = cell.Struct
		s.Name = "STRUCT(" + strings.Join(fields, ", ") + ")"
	default:
		var known bool
		s.Type, known = leaves[s.stored]
		if c.LogicalTypeGetAlias(t) == jsonType.Name {
			s.Type = jsonType
		}
		s.unreadable = !known
	}
	return s
}

// add adds a part, and returns the name of its type.
func (s *shape) add(name string, t c.LogicalType) string {
	part := shapeOf(t)
	s.parts = append(s.parts, part)
	s.Fields = append(s.Fields, part.column(name))
	s.unreadable = s.unreadable || part.unreadable
	return part.Name
}

// resultType returns the type that the values have in a result.
func (s shape) resultType() cell.Type {
	if !s.unreadable {
		return s.Type
	}
	text := leaves[c.TypeVarchar]
	if s.Kind.Nested() {
		text = jsonType
	}
	text.IsRare = true
	return text
}

func (s shape) column(name string) cell.Column { return cell.Column{Name: name, Type: s.resultType()} }
