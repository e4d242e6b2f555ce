package parquet

import (
	"encoding/binary"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/stretchr/testify/require"
)

// BenchmarkLongs compares compressLongs with the library's search, on a page of offsets.
func BenchmarkLongs(b *testing.B) {
	const count = pageBytes / 8
	var page, own, library []byte
	for i := range uint64(count) {
		page = binary.LittleEndian.AppendUint64(page, 5_000_000+i)
	}
	var ownTime, libraryTime time.Duration
	for b.Loop() {
		const times = 2000
		start := time.Now()
		for range times {
			own, _ = compressLongs(own, page, count)
		}
		middle := time.Now()
		for range times {
			library = s2.EncodeSnappy(library[:cap(library)], page)
		}
		ownTime += middle.Sub(start)
		libraryTime += time.Since(middle)
	}
	decoded, err := s2.Decode(nil, own)
	require.NoError(b, err)
	require.Equal(b, page, decoded)
	b.ReportMetric(libraryTime.Seconds()/ownTime.Seconds(), "speedup")
	b.ReportMetric(float64(len(own)), "own_bytes")
	b.ReportMetric(float64(len(library)), "library_bytes")
}
