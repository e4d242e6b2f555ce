package chunk

import (
	"bytes"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/frazil-io/frazil/internal/schema"
)

// Stat describes one leaf column outside any list or map, dead rows included.
//
// The bounds enclose every value, and nil means that nothing is known. They are
// spelled as Iceberg spells them, in the type that the chunk was written with:
// numbers little-endian, decimals big-endian, strings cut short.
type Stat struct {
	ID    int    `json:"id"`
	Nulls int64  `json:"nulls,omitzero"`
	Lower []byte `json:"lower,omitzero"`
	Upper []byte `json:"upper,omitzero"`
}

const (
	// maxStats bounds how many of a table's own columns have statistics, which
	// every snapshot holds in memory and every manifest repeats.
	maxStats = 256
	// boundRunes is long enough to tell ISO timestamps and prefixed ids apart.
	boundRunes = 32
)

func stats(s *schema.Schema, footer *metadata.FileMetaData, nan map[int]bool) ([]Stat, error) {
	var (
		out  []Stat
		leaf int
		walk func(f schema.Field, wanted bool) error
	)
	walk = func(f schema.Field, wanted bool) error {
		kind := f.Type.Stored()
		for _, inner := range f.Type.Fields {
			if err := walk(inner, wanted && kind == schema.Struct); err != nil {
				return err
			}
		}
		if kind.Nested() {
			return nil
		}
		leaf++
		if !wanted {
			return nil
		}
		stat, err := leafStat(f, footer, leaf-1)
		if nan[f.ID] {
			// Engines rank NaN highest but prune by bounds that leave it out.
			stat.Lower, stat.Upper = nil, nil
		}
		out = append(out, stat)
		return err
	}
	for i, f := range s.Layout() {
		if err := walk(f, len(out) < maxStats || i >= len(s.Fields)); err != nil {
			return nil, err
		}
	}
	return slices.Clip(out), nil
}

// leafStat joins what the footer says about a column in each row group.
func leafStat(f schema.Field, footer *metadata.FileMetaData, leaf int) (Stat, error) {
	stat := Stat{ID: f.ID}
	var all metadata.TypedStatistics
	bounded := true
	for g := range footer.NumRowGroups() {
		group, err := footer.RowGroup(g).ColumnChunk(leaf)
		if err != nil {
			return stat, err
		}
		s, err := group.Statistics()
		if err != nil {
			return stat, err
		}
		stat.Nulls += s.NullCount()
		switch {
		case s.NullCount() == group.NumValues():
		case !s.HasMinMax():
			bounded = false
		case all == nil:
			all = s
		default:
			all.Merge(s)
		}
	}
	if all == nil || !bounded {
		return stat, nil
	}
	lower, upper := bytes.Clone(all.EncodeMin()), bytes.Clone(all.EncodeMax())
	switch f.Type.Stored() {
	case schema.Binary:
	case schema.String:
		stat.Lower, stat.Upper = stringBounds(lower, upper)
	case schema.Decimal:
		if all.Type() != parquet.Types.FixedLenByteArray {
			slices.Reverse(lower)
			slices.Reverse(upper)
		}
		stat.Lower, stat.Upper = shortest(lower), shortest(upper)
	default:
		stat.Lower, stat.Upper = lower, upper
	}
	return stat, nil
}

// dropLoneBounds removes from the footer each bound whose partner was left out
// for its length, and reports whether there were any. Some readers, arrow-go
// among them, take the missing one for an empty string and skip rows that match.
func dropLoneBounds(footer *metadata.FileMetaData) (dropped bool) {
	for _, group := range footer.RowGroups {
		for _, stored := range group.Columns {
			if s := stored.MetaData.Statistics; s != nil && s.IsSetMinValue() != s.IsSetMaxValue() {
				s.MinValue, s.MaxValue, dropped = nil, nil, true
			}
		}
	}
	return dropped
}

// shortest drops the leading bytes of a big-endian number that repeat its sign.
func shortest(n []byte) []byte {
	for len(n) > 1 && (n[0] == 0 && n[1] < 0x80 || n[0] == 0xff && n[1] >= 0x80) {
		n = n[1:]
	}
	return n
}

// stringBounds cuts the bounds short. The upper one must then be raised.
func stringBounds(least, most []byte) (lower, upper []byte) {
	runes := bytes.Runes(least)
	lower = []byte(string(runes[:min(len(runes), boundRunes)]))
	if runes = bytes.Runes(most); len(runes) <= boundRunes {
		return lower, []byte(string(runes))
	}
	for last := boundRunes - 1; last >= 0; last-- {
		if runes[last]++; utf8.ValidRune(runes[last]) {
			return lower, []byte(string(runes[:last+1]))
		}
	}
	return lower, nil
}

// findNaN marks the fields with statistics whose columns hold a NaN.
func findNaN(fields []schema.Field, columns []arrow.Array, nan map[int]bool) {
	for i, f := range fields {
		switch c := columns[i].(type) {
		case *array.Float32:
			nan[f.ID] = nan[f.ID] || slices.ContainsFunc(c.Float32Values(), func(x float32) bool { return math.IsNaN(float64(x)) })
		case *array.Float64:
			nan[f.ID] = nan[f.ID] || slices.ContainsFunc(c.Float64Values(), math.IsNaN)
		case *array.Struct:
			for j := range f.Type.Fields {
				findNaN(f.Type.Fields[j:j+1], []arrow.Array{c.Field(j)}, nan)
			}
		}
	}
}
