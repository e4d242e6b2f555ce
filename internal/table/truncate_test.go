package table_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
)

func TestARowThatAnOverflowedTruncateMayHaveCoveredIsNoted(t *testing.T) {
	r := newRig(t, schema.Keyed, defaults)
	r.writer.Progress.Positions = append(r.writer.Progress.Positions, table.Position{})
	late := func(id int, origin string, millis int64) record {
		row := upsert(id, named(schema.OriginColumn, text(origin)))
		row.origin = column.Record{Partition: 1, Offset: int64(id), TimestampMillis: millis}
		return row
	}
	r.commit(late(1, "kept", 0))
	for i := range int64(table.MaxCutoffs + 1) {
		cut := table.Cutoff{Offset: i, Millis: 100 + i, Scope: schema.Scope{Table: fmt.Sprint("t", i)}}
		r.must(r.writer.Truncate(t.Context(), cut))
	}
	r.commit(late(2, "t9", 108), late(3, "t9", 110), late(4, "t0", 102))
	require.Len(t, r.table.Head().Cutoffs, table.MaxCutoffs)
	require.Len(t, r.rowsIn(table.Live), 3)
	require.False(t, r.table.Head().MissedTruncate())

	r.commit(late(5, "t1", 101))
	r.must(r.open())
	require.True(t, r.table.Head().MissedTruncate())
}
