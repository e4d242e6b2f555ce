package valueindex

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/disk"
)

func TestEncodingsSortAsTheirValuesDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	integer := func() int64 { return int64(random.Uint64()) >> random.IntN(64) }
	floats := []float64{0, math.Copysign(0, -1), math.NaN(), -math.NaN(), math.Inf(1), math.Inf(-1), 5e-324, -5e-324}
	for kind, pick := range map[string]func() column.Node{
		"long": func() column.Node { return column.Node{Kind: schema.Long, Int: integer()} },
		"double": func() column.Node {
			return column.Fraction(schema.Double, append(floats, random.NormFloat64(), float64(integer()))[random.IntN(10)])
		},
		"decimal": func() column.Node { return column.Decimal(decimal128.New(integer()>>50, uint64(integer())), 38, 2) },
		"binary": func() column.Node {
			n := column.Node{Kind: schema.Binary}
			for range random.IntN(5) {
				n.Bytes = append(n.Bytes, []byte{0, 1, 2, 0xff}[random.IntN(4)])
			}
			return n
		},
	} {
		for range 5000 {
			a, b := pick(), pick()
			x, y := appendValue(nil, &a, MaxValueBytes), appendValue(nil, &b, MaxValueBytes)
			order := a.Compare(&b)
			if bytes.Compare(x, y) != order || order < 0 && bytes.Compare(append(x, afterAll), y) >= 0 {
				t.Fatalf("%s: %+v is %x, and %+v is %x", kind, a, x, b, y)
			}
		}
	}
}

func newTestIndex(dir string) *Index {
	return New(Config{FS: disk.OS{}, Dir: dir, Identity: 7, Limits: NewLimits(1 << 30), Remove: func(path string) { _ = os.Remove(path) }})
}

func comparePositions(a, b Position) int {
	return cmp.Or(bytes.Compare(a.Value, b.Value), cmp.Compare(a.Seq, b.Seq))
}

func appendRun(t *testing.T, x *Index, entries []Position, toFile bool) {
	write := x.writeInMemory
	if toFile {
		write = x.writeFile
	}
	contents := Contents{First: entries[0].Seq, End: entries[len(entries)-1].Seq + 1, Rows: int64(len(entries))}
	r, err := write(contents, func(w *runWriter) error {
		for _, e := range slices.SortedFunc(slices.Values(entries), comparePositions) {
			w.add(e.Value, e.Seq)
		}
		return nil
	})
	require.NoError(t, err)
	defer r.Release()
	require.True(t, x.Append(r))
}

var textColumn = &Definition{Paths: []Path{{Type: schema.Of(schema.String)}}}

func search(x *Index, q Query, after *Position, limit int) (found []Position, err error) {
	s, err := NewSearch(textColumn, q)
	if err != nil {
		return nil, err
	}
	defer s.Release()
	v := x.Hold()
	defer v.Release()
	s.Include(v.Runs, v.End())
	err = s.Run(after, func(value []byte, seqs []uint64) bool {
		for _, seq := range seqs[:min(len(seqs), limit-len(found))] {
			found = append(found, Position{bytes.Clone(value), seq})
		}
		return len(found) < limit
	})
	return found, err
}

// The runs have many sections, and the values are few or many, short or with long starts in common.
func TestSearchesAgreeWithASortedList(t *testing.T) {
	for seed, format := range []string{"%d", "%07d", "%d" + strings.Repeat("x", 200), strings.Repeat("x", 100) + "%d", "%x"} {
		random, dir := rand.New(rand.NewPCG(uint64(seed), 2)), t.TempDir()
		distinct := []int{3, 1 << 20, 500, 5000, 50}[seed]
		pick := func() column.Node { return column.Text(fmt.Appendf(nil, format, random.IntN(distinct))) }
		encode := func(n column.Node) []byte { return appendValue(nil, &n, MaxValueBytes) }
		var all []Position
		x := newTestIndex(dir)
		for i, size := range []int{14_000, 5000, 1, 700, 40, 40, 3} {
			for range size {
				all = append(all, Position{encode(pick()), uint64(len(all) + 1)})
			}
			appendRun(t, x, all[len(all)-size:], i < 3)
		}
		slices.SortFunc(all, comparePositions)
		check := func() {
			for range 30 {
				q, limit := Query{Descending: random.IntN(2) == 0}, 1+random.IntN(1<<random.IntN(14))
				for range 1 + random.IntN(3) {
					r := Range{Lower: pick(), Upper: pick(), LowerIsOpen: random.IntN(2) == 0, UpperIsOpen: random.IntN(2) == 0}
					q.Ranges = append(q.Ranges, []Range{r, {Lower: r.Lower}, {Upper: r.Upper}, {Equal: []column.Node{r.Lower}}}[random.IntN(4)])
				}
				var want []Position
				for _, e := range all {
					if slices.ContainsFunc(q.Ranges, func(r Range) bool { return selects(r, e.Value[1:len(e.Value)-2]) }) {
						want = append(want, e)
					}
				}
				if q.Descending {
					slices.Reverse(want)
				}
				var after *Position
				if skipped := random.IntN(2 * (len(want) + 1)); skipped < len(want) {
					after, want = &want[skipped], want[skipped+1:]
				}
				got, err := search(x, q, after, limit)
				require.NoError(t, err)
				require.Zero(t, slices.CompareFunc(got, want[:min(limit, len(want))], comparePositions), "seed %d: %+v", seed, q)
			}
		}
		check()

		keeps := func(seq uint64) bool { return seq <= 14_000 || seq%3 != 0 }
		survivors := Survivors{
			Keep: func(seqs []uint64) []uint64 {
				return slices.DeleteFunc(seqs, func(seq uint64) bool { return !keeps(seq) })
			},
			Count: func(uint64, uint64) (int64, bool) { return 0, false },
		}
		require.NoError(t, x.Merge(t.Context(), 14_001, math.MaxInt64, survivors))
		all = slices.DeleteFunc(all, func(e Position) bool { return !keeps(e.Seq) })
		x.Close(true)
		require.Zero(t, x.config.Limits.runBytes.Load())
		names, err := disk.OS{}.List(dir)
		require.NoError(t, err)
		require.Len(t, names, 2)
		x = newTestIndex(dir)
		x.Load(names, 0)
		check()
		x.Close(false)
	}
}

func selects(r Range, text []byte) bool {
	if r.Equal != nil {
		return bytes.Equal(text, r.Equal[0].Bytes)
	}
	above, below := bytes.Compare(text, r.Lower.Bytes), bytes.Compare(r.Upper.Bytes, text)
	return (r.Lower.Kind == schema.Null || above > 0 || above == 0 && !r.LowerIsOpen) &&
		(r.Upper.Kind == schema.Null || below > 0 || below == 0 && !r.UpperIsOpen)
}

func TestAChangeOfAnyByteOfAFileIsNoticed(t *testing.T) {
	dir := t.TempDir()
	x := newTestIndex(dir)
	appendRun(t, x, []Position{{[]byte("\x01a\x00\x01"), 1}, {[]byte("\x01b\x00\x01"), 2}}, true)
	v := x.Hold()
	path := v.Runs[0].Path()
	v.Release()
	x.Close(true)
	intact, err := os.ReadFile(path)
	require.NoError(t, err)
	for at := range 2 * len(intact) {
		damaged := slices.Clone(intact)
		if at < len(intact) {
			damaged[at] ^= 0x10
		} else {
			damaged = damaged[:at-len(intact)]
		}
		require.NoError(t, os.WriteFile(path, damaged, 0o600))
		x = newTestIndex(dir)
		x.Load([]string{path[len(dir)+1:]}, 0)
		if found, err := search(x, Query{Ranges: []Range{{}}}, nil, 9); err != nil {
			require.ErrorIs(t, err, ErrDamaged)
		} else {
			require.Empty(t, found, "byte %d", at)
			require.NoFileExists(t, path)
		}
		x.Close(false)
	}
}

func TestMarksStayFewAndNeverPromiseTooMuch(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	v, end := Version{Runs: []*Run{{Contents: Contents{End: 1 << 20}}}}, uint64(1<<20)
	var all []mark
	for i := range uint64(2 * maxMarks) {
		added := mark{seq: 100 + 10*i - random.Uint64N(12), snapshotID: 10 + 4*i - random.Uint64N(5)}
		all, v.marks = append(all, added), withMark(v.marks, added)
		require.LessOrEqual(t, len(v.marks), maxMarks)
		snapshotID, want := random.Uint64N(12+4*i), end
		for _, m := range all {
			if m.snapshotID > snapshotID {
				want = min(want, m.seq)
			}
		}
		require.LessOrEqual(t, v.EndFor(snapshotID), want)
		if i < maxMarks {
			require.Equal(t, want, v.EndFor(snapshotID))
		}
	}
}
