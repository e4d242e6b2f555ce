package pgcatalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/token"
	"github.com/frazil-io/frazil/internal/schema"
)

// scalar is a type as PostgreSQL and DuckDB know it.
type scalar struct {
	oid, array       uint32
	name, long, duck string
	bytes            int16
	category         byte
}

var scalars = [...]scalar{
	cell.Bool:        {16, 1000, "bool", "boolean", "BOOLEAN", 1, 'B'},
	cell.SmallInt:    {21, 1005, "int2", "smallint", "SMALLINT", 2, 'N'},
	cell.Integer:     {23, 1007, "int4", "integer", "INTEGER", 4, 'N'},
	cell.BigInt:      {20, 1016, "int8", "bigint", "BIGINT", 8, 'N'},
	cell.Real:        {700, 1021, "float4", "real", "FLOAT", 4, 'N'},
	cell.Double:      {701, 1022, "float8", "double precision", "DOUBLE", 8, 'N'},
	cell.Decimal:     {1700, 1231, "numeric", "numeric", "DECIMAL(38,10)", -1, 'N'},
	cell.Text:        {25, 1009, "text", "text", "VARCHAR", -1, 'S'},
	cell.JSON:        {114, 199, "json", "json", "JSON", -1, 'U'},
	cell.Blob:        {17, 1001, "bytea", "bytea", "BLOB", -1, 'U'},
	cell.UUID:        {2950, 2951, "uuid", "uuid", "UUID", 16, 'U'},
	cell.Date:        {1082, 1182, "date", "date", "DATE", 4, 'D'},
	cell.Time:        {1083, 1183, "time", "time without time zone", "TIME", 8, 'D'},
	cell.Timestamp:   {1114, 1115, "timestamp", "timestamp without time zone", "TIMESTAMP", 8, 'D'},
	cell.Timestamptz: {1184, 1185, "timestamptz", "timestamp with time zone", "TIMESTAMPTZ", 8, 'D'},
	cell.Interval:    {1186, 1187, "interval", "interval", "INTERVAL", 16, 'T'},
}

// These are the types of PostgreSQL that no column of a table has, and that clients still send or look for.
var (
	oidScalar   = scalar{26, 1028, "oid", "oid", "OID", 4, 'N'}
	jsonbScalar = scalar{3802, 3807, "jsonb", "jsonb", "JSON", -1, 'U'}
	textScalars = []scalar{
		{18, 1002, "char", `"char"`, "VARCHAR", 1, 'Z'},
		{19, 1003, "name", "name", "VARCHAR", 64, 'S'},
		{1042, 1014, "bpchar", "character", "VARCHAR", -1, 'S'},
		{1043, 1015, "varchar", "character varying", "VARCHAR", -1, 'S'},
	}
)

// IsOID reports whether the type is PostgreSQL's oid, which is a BigInt that is sent in 32 bits.
func IsOID(t *cell.Type) bool { return t.Kind == cell.BigInt && t.Name == oidScalar.duck }

// WithOIDs returns the columns of a statement's result, with the type oid for the ids that it takes from the
// catalog. They are UINTEGER there.
func WithOIDs(l token.List, columns []cell.Column) []cell.Column {
	if !slices.ContainsFunc(columns, func(c cell.Column) bool { return holdsIDs(&c.Type) }) || !namesCatalog(l) {
		return columns
	}
	columns = slices.Clone(columns)
	for i := range columns {
		switch t := &columns[i].Type; {
		case !holdsIDs(t):
		case t.Kind == cell.List:
			*t = FromOID(oidScalar.array)
		default:
			*t = FromOID(oidScalar.oid)
		}
	}
	return columns
}

func holdsIDs(t *cell.Type) bool { return t.Name == "UINTEGER" || t.Name == "UINTEGER[]" }

// scalarOf returns what PostgreSQL calls a type that is not nested.
func scalarOf(t *cell.Type) *scalar {
	if IsOID(t) {
		return &oidScalar
	}
	return &scalars[t.Kind]
}

// Scalar returns the type of a kind that is not nested.
func Scalar(k cell.Kind) cell.Type { return cell.Type{Kind: k, Name: scalars[k].duck} }

// ListOf returns a list of the type.
func ListOf(t cell.Type) cell.Type {
	return cell.Type{Kind: cell.List, Name: t.Name + "[]", Fields: []cell.Column{{Type: t}}}
}

// DecimalOf returns the type DECIMAL(precision, scale).
func DecimalOf(precision, scale uint8) cell.Type {
	name := fmt.Sprintf("DECIMAL(%d,%d)", precision, scale)
	return cell.Type{Kind: cell.Decimal, Name: name, Precision: precision, Scale: scale}
}

// IsArray reports whether PostgreSQL's clients get the type as an array. They get
// any other nested type as JSON.
func IsArray(t *cell.Type) bool { return t.Kind == cell.List && !t.Fields[0].Type.Kind.Nested() }

// OID returns the type's id in PostgreSQL, and the modifier that holds its precision.
func OID(t *cell.Type) (oid uint32, modifier int32) {
	switch {
	case IsArray(t):
		_, modifier = OID(&t.Fields[0].Type)
		return scalarOf(&t.Fields[0].Type).array, modifier
	case t.Kind.Nested():
		return scalars[cell.JSON].oid, -1
	case t.Precision > 0:
		return scalars[t.Kind].oid, int32(t.Precision)<<16 + int32(t.Scale) + 4
	default:
		return scalarOf(t).oid, -1
	}
}

// Bytes returns the size of the type's values in PostgreSQL, or -1 if it varies.
func Bytes(t *cell.Type) int16 {
	if t.Kind.Nested() {
		return -1
	}
	return scalarOf(t).bytes
}

// FromOID returns the type with PostgreSQL's id, which is Unknown if DuckDB has none like it.
func FromOID(oid uint32) cell.Type {
	return typesByOID[oid]
}

var typesByOID = func() map[uint32]cell.Type {
	all := map[uint32]cell.Type{}
	add := func(s scalar, kind cell.Kind) {
		t := cell.Type{Kind: kind, Name: s.duck}
		all[s.oid], all[s.array] = t, ListOf(t)
	}
	for kind := cell.Unknown + 1; int(kind) < len(scalars); kind++ {
		add(scalars[kind], kind)
	}
	for _, s := range textScalars {
		add(s, cell.Text)
	}
	add(oidScalar, cell.BigInt)
	return all
}()

var kinds = [...]cell.Kind{
	schema.Bool: cell.Bool, schema.Int: cell.Integer, schema.Long: cell.BigInt,
	schema.Float: cell.Real, schema.Double: cell.Double,
	schema.Date: cell.Date, schema.Timestamp: cell.Timestamp, schema.Timestamptz: cell.Timestamptz,
	schema.String: cell.Text, schema.Binary: cell.Blob,
}

// TypeOf returns the type that a column has in SQL. A struct or a map has only its name.
func TypeOf(t schema.Type) cell.Type {
	switch kind := t.Stored(); kind {
	case schema.Decimal:
		return DecimalOf(t.Precision, t.Scale)
	case schema.List:
		return ListOf(TypeOf(t.Fields[0].Type))
	case schema.Map:
		key, value := TypeOf(t.Fields[0].Type), TypeOf(t.Fields[1].Type)
		return cell.Type{Kind: cell.Map, Name: "MAP(" + key.Name + ", " + value.Name + ")"}
	case schema.Struct:
		fields := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = token.QuoteName(f.Name) + " " + TypeOf(f.Type).Name
		}
		return cell.Type{Kind: cell.Struct, Name: "STRUCT(" + strings.Join(fields, ", ") + ")"}
	default:
		return Scalar(kinds[kind])
	}
}
