package column_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// checkEncodedRows requires that each row, once encoded, decodes in every way to what its columns hold.
func checkEncodedRows(t *testing.T, rows column.Rows) {
	t.Helper()
	encoder, decoder := column.NewRowEncoder(rows), column.NewRowDecoder(rows.Schema)
	for i := range rows.Len {
		encoded, want := encoder.Append(nil, i), fmt.Sprint(rows.AppendRow(nil, i))
		require.Equal(t, want, fmt.Sprint(decoder.AppendValue(nil, encoded, nil)))

		again, ok := decoder.Columns([]column.EncodedRow{encoded}, nil)
		require.True(t, ok)
		require.Equal(t, want, fmt.Sprint(again.AppendRow(nil, 0)))

		var members []byte
		for place, f := range rows.Schema.Layout() {
			members = append(column.AppendQuoted(members, []byte(f.Name)), ':')
			values, at := column.Locate(rows.Columns[place], i)
			members = append(column.AppendCellJSON(members, f.Type, values, at), ',')
		}
		got, cuts := decoder.AppendMembers(nil, nil, encoded, false)
		require.Equal(t, string(members), string(got))
		require.Len(t, cuts, 2*len(rows.Columns))
	}
}

func build(t *testing.T, values ...column.Value) column.Rows {
	b := column.NewBuilder(widen(t, schema.New(), values...), 0)
	for _, v := range values {
		add(t, b, v)
	}
	rows := b.Finish()
	rows.Stamp(schema.Upsert, make([]uint64, rows.Len))
	return rows
}

func TestEncodedTextIsEscapedWhereverItMustBe(t *testing.T) {
	var values []column.Value
	for _, special := range []string{`\"`, `\\`, `\u0000`, `\u001f`, ` `, `é`, `!`} {
		for at := range 18 {
			values = append(values, parse(t, `{"s":"`+strings.Repeat("a", at)+special+strings.Repeat("ü", 5)+`"}`))
		}
	}
	checkEncodedRows(t, build(t, values...))
}

func TestEncodedRowsOfMapsAndRareColumns(t *testing.T) {
	entries := column.Value{
		{Kind: schema.Struct, Inner: 5}, {Kind: schema.Map, Name: []byte("m"), Inner: 4},
		{Kind: schema.Long, Int: -1}, {Kind: schema.Bool, Int: 1}, {Kind: schema.Long, Int: 2}, {},
	}
	values := []column.Value{entries}
	for i := range 200 {
		values = append(values, parse(t, fmt.Sprintf(`{"c%d":%d}`, i, i)))
	}
	checkEncodedRows(t, build(t, values...))
}

func TestARowIsDecodedUnderALaterSchemaAndAnEarlierOne(t *testing.T) {
	first, second := parse(t, `{"l":[{"a":1}],"n":1}`), parse(t, `{"l":[{"b":true}],"x":2}`)
	early, late := build(t, first), build(t, first, second)
	members := func(s *schema.Schema, of column.Rows) string {
		text, _ := column.NewRowDecoder(s).AppendMembers(nil, nil, column.NewRowEncoder(of).Append(nil, 0), true)
		return string(text)
	}
	require.Equal(t, `"l":[{"a":1,"b":null}],"n":1,"x":null,`, members(late.Schema, early))
	require.Equal(t, `"l":[{"a":1}],"n":1,`, members(early.Schema, late))

	picked := column.NewRowDecoder(late.Schema).AppendValue(nil, column.NewRowEncoder(late).Append(nil, 0), []bool{false, true, true})
	require.Equal(t, `{"n":1}`, string(picked.AppendJSON(nil)))
}
