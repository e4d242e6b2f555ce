package lake_test

import (
	"context"
	"crypto/sha512"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
)

// ingest commits records with the values, and does no maintenance.
func (s *simulation) ingest(ctx context.Context, values ...string) error {
	w, err := s.table.NewWriter(ctx, memory.Budgets{})
	require.NoError(s, err)
	defer w.Close()
	var records []column.Record
	for i, value := range values {
		offset := w.Progress.Positions[0].Offset + int64(i)
		records = append(records, column.Record{Key: fmt.Append(nil, "row ", offset), Offset: offset, Value: []byte(value)})
	}
	decoder, _ := decode.New(decode.Options{Mode: schema.Keyed})
	for len(records) > 0 {
		result, err := decoder.Decode(ctx, decode.State{Schema: w.Schema(), Decoding: w.Decoding()}, records, w.PreviousIn(ctx))
		require.NoError(s, err)
		if err := w.Append(ctx, result.Batch, result.State.Decoding); err != nil {
			return err
		}
		records = records[result.Records:]
		w.Progress.Positions[0].Offset += int64(result.Records)
	}
	return w.Commit()
}

func TestARewriteKeepsItsCopiesInTheLakeThroughRollsAndACrash(t *testing.T) {
	const chunks, rowsPerChunk = 6, 1000
	s := newSimulation(t, 0)
	for c := range chunks {
		var values []string
		for n := range rowsPerChunk {
			values = append(values, fmt.Sprintf(`{"v": %d, "noise": "%x"}`, n, sha512.Sum512(fmt.Append(nil, c, n))))
		}
		require.NoError(t, s.ingest(t.Context(), values...))
	}
	s.roll()

	var copied []int64
	ctx, crash := context.WithCancel(t.Context())
	onStep := func(stepCtx context.Context, step table.RewriteStep) {
		require.NoError(t, s.owner.OffloadDraft(stepCtx, s.table))
		s.roll() // which removes whatever the table does not need
		names, err := s.fs.List("/data/tables/t")
		require.NoError(t, err)
		for _, c := range s.table.Draft().Chunks() {
			require.NotContains(t, names, fmt.Sprintf("%016x.parquet", c.ID))
		}
		copied = append(copied, step.DoneRows/rowsPerChunk)
		if len(copied) == 4 {
			crash()
		}
	}
	s.table.OnRewriteStep(onStep)
	require.ErrorIs(t, s.ingest(ctx, `{"v": "text"}`), context.Canceled)
	s.restart()
	s.roll()
	s.table.OnRewriteStep(onStep)
	require.NoError(t, s.ingest(t.Context(), `{"v": "text"}`))
	require.Equal(t, []int64{0, 1, 2, 3, 3, 4, 5, 6}, copied, "no chunk is copied twice")

	s.roll()
	s.takeOver()
	head, values := s.table.Head(), 0
	for rows, err := range s.table.Scan(t.Context(), head.Lists[table.Live].Parts, nil) {
		require.NoError(t, err)
		for i := range rows.Len {
			if v := rows.AppendRow(nil, i).Field("v"); v != nil {
				require.Equal(t, schema.String, v[0].Kind)
				values++
			}
		}
	}
	require.Equal(t, chunks*rowsPerChunk+1, values)
}
