package kafka

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/frazil-io/frazil/internal/column"
)

// Which of the two reads a batch depends on how full its run is, so they must agree, even on one that is damaged.
func FuzzAWholeBatchGivesWhatItsReaderDoes(f *testing.F) {
	const maxRecordBytes = 200
	headers := []column.Header{{Key: "h", Value: []byte{}}, {Key: "null"}}
	for _, last := range []column.Record{{Offset: 1}, {Offset: 4, Key: []byte{}}, {Offset: 2, Value: make([]byte, 201)}} {
		records := []column.Record{{Key: []byte("k"), Value: []byte("v"), Headers: headers, TimestampMillis: 300}, last}
		f.Add(encodeRecords(kmsg.RecordBatch{}, records), uint8(len(records)), uint8(last.Offset%2))
	}
	f.Fuzz(func(t *testing.T, records []byte, count, from uint8) {
		b := batch(seal(kmsg.RecordBatch{NumRecords: int32(count), LastOffsetDelta: 9}, records))
		whole, got := &piece{from: int64(from)}, runs.Get().(*Run)
		defer got.Release()
		if !whole.readWhole(got, b, maxRecordBytes) {
			require.Empty(t, got.Records)
			require.EqualValues(t, from, whole.from)
			return
		}
		streamed, want := &piece{from: int64(from), reader: openBatch(b, maxRecordBytes)}, runs.Get().(*Run)
		defer want.Release()
		for !streamed.reader.done() {
			streamed.readRecord(want)
		}
		require.NoError(t, streamed.reader.in.err)
		require.Equal(t, append([]column.Record{}, want.Records...), append([]column.Record{}, got.Records...))
		require.Equal(t, want.Compacted, got.Compacted)
		require.Equal(t, streamed.from, whole.from)
	})
}
