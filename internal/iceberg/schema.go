package iceberg

import (
	"fmt"

	"github.com/frazil-io/frazil/internal/schema"
)

// appendSchema appends the schema's layout as an Iceberg schema. Every field is
// optional, because any may be missing from the next record.
func appendSchema(dst []byte, s *schema.Schema) []byte {
	dst = appendInt(dst, `{"type":"struct","schema-id":`, s.ID)
	return append(appendArray(dst, `,"fields":`, s.Layout(), appendField), '}')
}

func appendField(dst []byte, f schema.Field) []byte {
	dst = appendInt(dst, `{"id":`, f.ID)
	dst = appendString(dst, `,"name":`, f.Name)
	return append(appendType(dst, `,"required":false,"type":`, f.Type), '}')
}

func appendType(dst []byte, key string, t schema.Type) []byte {
	dst = append(dst, key...)
	switch kind := t.Stored(); kind {
	case schema.Struct:
		dst = appendArray(dst, `{"type":"struct","fields":`, t.Fields, appendField)
	case schema.List:
		dst = appendInt(dst, `{"type":"list","element-id":`, t.Fields[0].ID)
		dst = appendType(dst, `,"element-required":false,"element":`, t.Fields[0].Type)
	case schema.Map:
		dst = appendInt(dst, `{"type":"map","key-id":`, t.Fields[0].ID)
		dst = appendType(dst, `,"key":`, t.Fields[0].Type)
		dst = appendInt(dst, `,"value-id":`, t.Fields[1].ID)
		dst = appendType(dst, `,"value-required":false,"value":`, t.Fields[1].Type)
	case schema.Decimal:
		return fmt.Appendf(dst, `"decimal(%d, %d)"`, t.Precision, t.Scale)
	default:
		return appendQuoted(dst, kind.String())
	}
	return append(dst, '}')
}
