package iceberg

import (
	"encoding/binary"
	"slices"

	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// fieldKinds returns the kind of each of the schema's own fields, at any depth, by id.
func fieldKinds(s *schema.Schema) map[int]schema.Kind {
	kinds := map[int]schema.Kind{}
	var add func([]schema.Field)
	add = func(fields []schema.Field) {
		for _, f := range fields {
			kinds[f.ID] = f.Type.Kind
			add(f.Type.Fields)
		}
	}
	add(s.Fields)
	return kinds
}

// promoteBounds adapts a chunk's statistics to columns whose types have since been promoted to the kinds.
//
// The specification lets bounds keep the width that they were written with, but
// iceberg-go fails on them, and ClickHouse reads them as the type in whichever
// schema it finds for the file. A little-endian long reads correctly as either
// type. A double does not, so a promoted float loses its bounds.
func promoteBounds(stats []chunk.Stat, kinds map[int]schema.Kind) []chunk.Stat {
	stats = slices.Clone(stats)
	for i, s := range stats {
		switch kind := kinds[s.ID]; {
		case len(s.Lower) != 4:
		case kind == schema.Long:
			stats[i].Lower, stats[i].Upper = asLong(s.Lower), asLong(s.Upper)
		case kind == schema.Double:
			stats[i].Lower, stats[i].Upper = nil, nil
		}
	}
	return stats
}

func asLong(bound []byte) []byte {
	n := int32(binary.LittleEndian.Uint32(bound))
	return binary.LittleEndian.AppendUint64(nil, uint64(n))
}

// appendStats appends a file's value counts, null counts and bounds. A column
// has both bounds or neither.
func appendStats(a *avro, stats []chunk.Stat, rows int64) {
	var (
		values, nulls []metric[int64]
		lower, upper  []metric[[]byte]
	)
	for _, s := range stats {
		values = append(values, metric[int64]{s.ID, rows})
		nulls = append(nulls, metric[int64]{s.ID, s.Nulls})
		if s.Lower != nil && s.Upper != nil {
			lower = append(lower, metric[[]byte]{s.ID, s.Lower})
			upper = append(upper, metric[[]byte]{s.ID, s.Upper})
		}
	}
	appendMetrics(a, nil, (*avro).long) // the columns' sizes are not kept
	appendMetrics(a, values, (*avro).long)
	appendMetrics(a, nulls, (*avro).long)
	appendMetrics(a, lower, (*avro).bytes)
	appendMetrics(a, upper, (*avro).bytes)
}
