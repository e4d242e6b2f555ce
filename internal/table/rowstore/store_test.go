package rowstore

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/bench/workload"
	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/disk"
)

const generation = 7

func load(tb testing.TB, dir, uuid string, limits *Limits, generation, nextSeq uint64) *Store {
	s := New(Config{FS: disk.OS{}, Dir: dir, TableUUID: uuid, Limits: limits, OnDamage: func() {}, Remove: func(path string) { _ = os.Remove(path) }})
	require.NoError(tb, s.Load(generation, nextSeq))
	tb.Cleanup(s.Close)
	return s
}

func open(tb testing.TB, dir string) *Store {
	return load(tb, dir, "uuid", NewLimits(16<<20), generation, 1<<60)
}

func rowOf(seq uint64) column.EncodedRow {
	return bytes.Repeat(fmt.Append(nil, seq, " "), 1+int(seq%90))
}

// write writes a segment with every third seq of a range.
func write(tb testing.TB, s *Store, first, last uint64) {
	b, err := s.NewBuilder(0)
	require.NoError(tb, err)
	for seq := first; seq <= last; seq += 3 {
		require.True(tb, b.Add(seq, rowOf(seq)))
	}
	require.NoError(tb, b.Finish())
}

func get(s *Store, seq uint64) (column.EncodedRow, bool) {
	c := s.Cursor(generation)
	defer c.Close()
	row, covered := c.Get(seq)
	return bytes.Clone(row), covered
}

func files(tb testing.TB, dir string) []string {
	paths, err := filepath.Glob(filepath.Join(dir, "*"))
	require.NoError(tb, err)
	return paths
}

func TestASegmentHasItsRowsAfterARestart(t *testing.T) {
	dir := t.TempDir()
	write(t, open(t, dir), 30, 3000)
	s := open(t, dir)
	for seq := uint64(1); seq < 3010; seq++ {
		row, covered := get(s, seq)
		require.Equal(t, seq >= 30 && seq <= 3000, covered)
		if covered && seq%3 == 0 {
			require.Equal(t, rowOf(seq), row)
		} else {
			require.Nil(t, row)
		}
	}
	other := s.Cursor(generation + 1)
	defer other.Close()
	_, covered := other.Get(30)
	require.False(t, covered)
}

func TestAFileThatIsNotThisTablesIsRemoved(t *testing.T) {
	for name, reopen := range map[string]func(dir string) *Store{
		"another table":      func(dir string) *Store { return load(t, dir, "other", NewLimits(1<<20), generation, 100) },
		"another generation": func(dir string) *Store { return load(t, dir, "uuid", NewLimits(1<<20), generation+1, 100) },
		"ahead of the table": func(dir string) *Store { return load(t, dir, "uuid", NewLimits(1<<20), generation, 30) },
		"without memory":     func(dir string) *Store { return load(t, dir, "uuid", NewLimits(100), generation, 100) },
	} {
		dir := t.TempDir()
		write(t, open(t, dir), 3, 30)
		require.Empty(t, reopen(dir).Segments(), name)
		require.Empty(t, files(t, dir), name)
	}
}

func TestANewerFileReplacesThoseThatACrashLeft(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	s.config.Remove = func(string) {}
	write(t, s, 3, 30)
	write(t, s, 33, 60)
	write(t, s, 6, 57)
	require.Len(t, files(t, dir), 3)
	require.Equal(t, s.Segments()[0].Contents, open(t, dir).Segments()[0].Contents)
	require.Len(t, files(t, dir), 1)
}

func TestDamageAnywhereRemovesTheFileAndGivesNoWrongRow(t *testing.T) {
	dir := t.TempDir()
	write(t, open(t, dir), 3, 150)
	path := files(t, dir)[0]
	intact, err := os.ReadFile(path)
	require.NoError(t, err)
	for at := range intact {
		flipped := bytes.Clone(intact)
		flipped[at] ^= 1 << (at % 8)
		for _, damaged := range [][]byte{flipped, intact[:at]} {
			require.NoError(t, os.WriteFile(path, damaged, 0o600))
			s := open(t, dir)
			for seq := uint64(3); seq <= 150; seq += 3 {
				if row, covered := get(s, seq); covered {
					require.Equal(t, rowOf(seq), row)
				}
			}
			require.NoFileExists(t, path, "byte %d", at)
		}
	}
}

func TestALargeRowIsCountedAndNotStored(t *testing.T) {
	s := open(t, t.TempDir())
	b, err := s.NewBuilder(0)
	require.NoError(t, err)
	require.True(t, b.Add(1, make([]byte, MaxRowBytes+1)) && b.Add(2, make([]byte, MaxRowBytes)))
	require.False(t, b.Add(1<<48, rowOf(1)), "a seq of a later epoch starts another segment")
	require.NoError(t, b.Finish())
	row, covered := get(s, 1)
	require.True(t, covered && row == nil)
	row, _ = get(s, 2)
	require.Len(t, row, MaxRowBytes)
	require.EqualValues(t, 2, s.Segments()[0].Rows)
}

func TestReadersShareAFewOpenFilesWhileSegmentsAreReplaced(t *testing.T) {
	const segments, span = 10, 300
	s := open(t, t.TempDir())
	s.config.Limits.files.limit = 3
	writeAll := func() {
		for i := range uint64(segments) {
			write(t, s, 3+i*span, (i+1)*span)
		}
	}
	writeAll()
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			for range 500 {
				seq := 3 + 3*rand.Uint64N(segments*span/3)
				if row, covered := get(s, seq); covered {
					assert.Equal(t, rowOf(seq), row)
				}
			}
		})
	}
	writeAll()
	readers.Wait()
	require.Len(t, s.Segments(), segments, "a closed file is not a damaged one")
	require.LessOrEqual(t, len(s.config.Limits.files.segments), 3)
	s.Close()
	require.Empty(t, s.config.Limits.files.segments)
	require.Zero(t, s.config.Limits.indexBytes)
}

// orders returns rows of the benchmarks' table, with the seqs from first on.
func orders(tb testing.TB, first, count int) column.Rows {
	w := workload.New(workload.JSON, first+count, first+count)
	records, seqs := make([]column.Record, count), make([]uint64, count)
	for i := range records {
		records[i].Key, records[i].Value = w.Record(first + i)
		seqs[i] = uint64(first + i)
	}
	decoder, err := decode.New(decode.Options{Compacted: true})
	require.NoError(tb, err)
	result, err := decoder.Decode(tb.Context(), decode.State{Schema: schema.New()}, records, nil)
	require.NoError(tb, err)
	require.Equal(tb, count, result.Records)
	result.Batch.Rows[schema.Upsert].Stamp(schema.Upsert, seqs)
	return result.Batch.Rows[schema.Upsert]
}

func TestRowsInMemoryGiveWayToLaterOnesAndGiveBackTheirMemory(t *testing.T) {
	limits := NewLimits(100 << 10)
	s := load(t, t.TempDir(), "uuid", limits, generation, 1)
	has := func(seq uint64) bool {
		row, _ := get(s, seq)
		return row != nil
	}
	for first := 1; first < 1000; first += 100 {
		s.Keep(orders(t, first, 100), int64(first))
		require.LessOrEqual(t, limits.batchBytes, limits.memoryBytes)
	}
	require.Equal(t, []bool{false, true, true, false}, []bool{has(1), has(701), has(1000), has(1001)})
	s.Keep(orders(t, 901, 10), 901)
	require.Equal(t, []bool{true, false}, []bool{has(910), has(911)})
	s.ForgetFrom(901)
	s.ForgetKeptBefore(801)
	require.Equal(t, []bool{false, true, false}, []bool{has(800), has(801), has(901)})
	s.SetGeneration(generation + 1)
	require.Zero(t, limits.batchBytes)
	require.Empty(t, limits.holders)
}

// BenchmarkGet reads random rows of 12 columns from a segment.
func BenchmarkGet(b *testing.B) {
	const rows, batchRows = 200_000, 2000
	s := open(b, b.TempDir())
	builder, err := s.NewBuilder(0)
	require.NoError(b, err)
	for first := 1; first <= rows; first += batchRows {
		encoder := column.NewRowEncoder(orders(b, first, batchRows))
		for i := range batchRows {
			builder.Add(uint64(first+i), encoder.Append(nil, i))
		}
	}
	require.NoError(b, builder.Finish())
	c := s.Cursor(generation)
	for b.Loop() {
		if row, _ := c.Get(1 + rand.Uint64N(rows)); row == nil {
			b.Fatal("a row is missing")
		}
	}
	b.ReportMetric(float64(builder.fileBytes)/rows, "disk-bytes/row")
	b.ReportMetric(float64(builder.segment.Bytes)/rows, "bytes/row")
}
