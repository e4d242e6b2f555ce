package postgres

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/cell"
)

// readParam turns a parameter's value into text that DuckDB casts to the type.
func readParam(types *pgtype.Map, oid uint32, t cell.Type, format int16, value []byte) (_ query.Param, err error) {
	if value == nil {
		return query.Param{Type: t, Null: true}, nil
	}
	if format == pgtype.BinaryFormatCode && t.Kind != cell.JSON {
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
	if !ok {
		return nil, fmt.Errorf("its type, %d, has no binary format here", oid)
	}
	decoded, err := known.Codec.DecodeValue(types, oid, pgtype.BinaryFormatCode, value)
	if err != nil {
		return nil, err
	}
	return types.Encode(oid, pgtype.TextFormatCode, decoded, []byte{})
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
	var texts []*string
	if err := types.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, []byte(text), &texts); err != nil {
		return query.Param{}, err
	}
	if len(texts) == 0 {
		return query.Param{Type: t, Text: "[]"}, nil
	}
	elements := make([]query.Param, len(texts))
	for i, text := range texts {
		if elements[i] = (query.Param{Type: t.Fields[0].Type, Null: true}); text != nil {
			if elements[i], err = textParam(types, t.Fields[0].Type, *text); err != nil {
				return query.Param{}, err
			}
		}
	}
	return query.ListParam(elements), nil
}
