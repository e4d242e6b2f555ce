package postgres

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/pgcatalog"
)

// readParam turns a parameter's value into text that DuckDB casts to the type.
func readParam(types *pgtype.Map, oid uint32, t cell.Type, format int16, value []byte) (_ query.Param, err error) {
	if value == nil {
		return query.Param{Type: t, Null: true}, nil
	}
	switch {
	case format != pgtype.BinaryFormatCode, t.Kind == cell.JSON, t.Kind == cell.Text: // the same in both formats
	case oid == pgtype.JSONBOID:
		value = value[min(len(value), 1):] // the first byte is a version
	default:
		if value, err = binaryToText(types, oid, value); err != nil {
			return query.Param{}, err
		}
	}
	if !utf8.Valid(value) {
		return query.Param{}, errors.New("it is not UTF-8")
	}
	return textParam(types, t, string(value))
}

func binaryToText(types *pgtype.Map, oid uint32, value []byte) ([]byte, error) {
	known, ok := types.TypeForOID(oid)
	if !ok || pgcatalog.FromOID(oid).Kind == cell.Unknown {
		return nil, fmt.Errorf("its type, %d, must be sent as text", oid)
	}
	if !numericsAreInRange(oid, value) {
		return nil, errors.New("the number is out of range")
	}
	decoded, err := known.Codec.DecodeValue(types, oid, pgtype.BinaryFormatCode, value)
	if err != nil {
		return nil, err
	}
	return types.Encode(oid, pgtype.TextFormatCode, decoded, []byte{})
}

// numericsAreInRange guards against a numeric of ten bytes that stands for a hundred thousand digits.
func numericsAreInRange(oid uint32, value []byte) bool {
	const maxWeight, maxScale, arrayHeader = 20, 80, 20
	order := binary.BigEndian
	if oid == pgtype.NumericOID && len(value) >= 8 {
		weight := int16(order.Uint16(value[2:]))
		return -maxWeight <= weight && weight <= maxWeight && order.Uint16(value[6:]) <= maxScale
	}
	if oid != pgtype.NumericArrayOID || len(value) <= arrayHeader {
		return true
	}
	for rest := value[arrayHeader:]; len(rest) >= 4; {
		size := min(max(int(int32(order.Uint32(rest))), 0), len(rest)-4)
		if !numericsAreInRange(pgtype.NumericOID, rest[4:4+size]) {
			return false
		}
		rest = rest[4+size:]
	}
	return order.Uint32(value) == 1 // dimension
}

func textParam(types *pgtype.Map, t cell.Type, text string) (query.Param, error) {
	switch t.Kind {
	case cell.Decimal:
		return query.NumberParam(strings.TrimSpace(text)), nil
	case cell.Blob:
		var raw []byte
		if err := types.Scan(pgtype.ByteaOID, pgtype.TextFormatCode, []byte(text), &raw); err != nil {
			return query.Param{}, err
		}
		var escaped strings.Builder
		for _, b := range raw {
			fmt.Fprintf(&escaped, `\x%02x`, b)
		}
		return query.Param{Type: t, Text: escaped.String()}, nil
	case cell.List:
		return listParam(types, t, text)
	default:
		return query.Param{Type: t, Text: text}, nil
	}
}

func listParam(types *pgtype.Map, t cell.Type, text string) (_ query.Param, err error) {
	texts, _, ok := pgcatalog.ParseArray(text)
	if !ok {
		return query.Param{}, errors.New(`it is not an array, as in {a,"b c"}`)
	}
	if len(texts) == 0 {
		return query.Param{Type: t, Text: "[]"}, nil
	}
	elements := make([]query.Param, len(texts))
	for i, text := range texts {
		elements[i] = query.Param{Type: t.Fields[0].Type, Null: true}
		if text != nil {
			if elements[i], err = textParam(types, t.Fields[0].Type, *text); err != nil {
				return query.Param{}, err
			}
		}
	}
	return query.ListParam(elements), nil
}
