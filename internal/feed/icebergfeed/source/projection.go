package source

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	parquetschema "github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/apache/iceberg-go"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// projection finds some of a table's fields in one file, by Iceberg's rules. A field is the file's column with
// its id, or with a name that the table maps to that id. Failing that it has the value
// of its identity partition, its initial default, or else null.
type projection struct {
	fields    []iceberg.NestedField
	mapping   iceberg.NameMapping
	constants map[int]any
	// failure is the first error that a value gave.
	failure error
}

// appender appends value i of an array.
type appender func(dst column.Value, i int) column.Value

var errNoFieldIDs = errors.New("its columns have no field ids, and the table has no schema.name-mapping.default")

// leavesIn returns the Parquet columns that hold the fields. That is at least one, so that rows are counted.
func (p *projection) leavesIn(stored *parquetschema.Schema) (leaves []int, err error) {
	hasIDs := false
	for leaf := range stored.NumColumns() {
		root := stored.ColumnRoot(leaf)
		id, _ := resolve(int(root.FieldID()), root.Name(), p.mapping)
		hasIDs = hasIDs || id > 0
		if slices.ContainsFunc(p.fields, func(f iceberg.NestedField) bool { return f.ID == id }) {
			leaves = append(leaves, leaf)
		}
	}
	switch {
	case !hasIDs && p.mapping == nil:
		return nil, errNoFieldIDs
	case leaves == nil:
		return []int{0}, nil
	default:
		return leaves, nil
	}
}

// resolve returns the id of a file's column, which may have none of its own, and the mapping of its parts.
func resolve(ownID int, name string, mapping []iceberg.MappedField) (id int, parts []iceberg.MappedField) {
	for _, m := range mapping {
		if m.FieldID != nil && (*m.FieldID == ownID || ownID <= 0 && slices.Contains(m.Names, name)) {
			return *m.FieldID, m.Fields
		}
	}
	return ownID, nil
}

func (p *projection) compile(rows *array.Struct) (appender, error) {
	return p.compileStruct(p.fields, rows, p.mapping)
}

func (p *projection) compileValue(t iceberg.Type, values arrow.Array, mapping []iceberg.MappedField) (appender, error) {
	appendValid, err := p.compileValid(t, values, mapping)
	if err != nil || values.NullN() == 0 {
		return appendValid, err
	}
	return func(dst column.Value, i int) column.Value {
		if values.IsNull(i) {
			return append(dst, column.Node{})
		}
		return appendValid(dst, i)
	}, nil
}

// compileValid returns the appender of the values that are not null.
func (p *projection) compileValid(t iceberg.Type, values arrow.Array, mapping []iceberg.MappedField) (appender, error) {
	if values.DataType().ID() == arrow.NULL {
		return constant(column.Node{}), nil
	}
	switch t := t.(type) {
	case *iceberg.StructType:
		if structs, ok := values.(*array.Struct); ok {
			return p.compileStruct(t.FieldList, structs, mapping)
		}
	case *iceberg.ListType:
		if lists, ok := values.(array.ListLike); ok {
			_, inner := resolve(t.ElementID, "", mapping)
			element, err := p.compileValue(t.Element, lists.ListValues(), inner)
			return repeated(schema.List, lists, element), err
		}
	case *iceberg.MapType:
		if maps, ok := values.(*array.Map); ok {
			_, ofKey := resolve(t.KeyID, "", mapping)
			_, ofValue := resolve(t.ValueID, "", mapping)
			key, keyErr := p.compileValue(t.KeyType, maps.Keys(), ofKey)
			value, valueErr := p.compileValue(t.ValueType, maps.Items(), ofValue)
			return repeated(schema.Map, maps, key, value), cmp.Or(keyErr, valueErr)
		}
	default:
		if leaf := p.compileLeaf(t, values); leaf != nil {
			return func(dst column.Value, i int) column.Value { return append(dst, leaf(i)) }, nil
		}
	}
	return nil, fmt.Errorf("the file has %s for a value of type %s", values.DataType().Name(), t.Type())
}

func constant(n column.Node) appender {
	return func(dst column.Value, _ int) column.Value { return append(dst, n) }
}

// repeated returns the appender of a list or a map, whose entries have the parts.
func repeated(kind schema.Kind, lists array.ListLike, parts ...appender) appender {
	return func(dst column.Value, i int) column.Value {
		start := len(dst)
		dst = append(dst, column.Node{Kind: kind})
		for entry, end := lists.ValueOffsets(i); entry < end; entry++ {
			for _, appendPart := range parts {
				dst = appendPart(dst, int(entry))
			}
		}
		dst.Close(start)
		return dst
	}
}

// compileStruct returns the appender of a struct. It leaves null fields out, as a record may.
func (p *projection) compileStruct(
	fields []iceberg.NestedField, structs *array.Struct, mapping []iceberg.MappedField,
) (appender, error) {
	places := map[int]int{} // by field id
	for place, f := range structs.DataType().(*arrow.StructType).Fields() {
		text, _ := f.Metadata.GetValue("PARQUET:field_id")
		ownID, _ := strconv.Atoi(text) // It is 0 for a column that has none.
		id, _ := resolve(ownID, f.Name, mapping)
		places[id] = place
	}
	names, parts := make([][]byte, len(fields)), make([]appender, len(fields))
	for at, f := range fields {
		var err error
		names[at] = []byte(f.Name)
		if place, isStored := places[f.ID]; isStored {
			_, inner := resolve(f.ID, "", mapping)
			parts[at], err = p.compileValue(f.Type, structs.Field(place), inner)
		} else {
			parts[at], err = p.compileAbsent(f)
		}
		if err != nil {
			return nil, fmt.Errorf("column %.200q: %w", f.Name, err)
		}
	}
	return func(dst column.Value, i int) column.Value {
		start := len(dst)
		dst = append(dst, column.Node{Kind: schema.Struct})
		for at, appendPart := range parts {
			field := len(dst)
			dst = appendPart(dst, i)
			if dst[field].Kind == schema.Null {
				dst = dst[:field]
			} else {
				dst[field].Name = names[at]
			}
		}
		dst.Close(start)
		return dst
	}, nil
}
