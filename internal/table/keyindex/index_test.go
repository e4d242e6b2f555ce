package keyindex

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/frazil-io/frazil/internal/system/memory"
)

func TestOrderingRule(t *testing.T) {
	for _, tc := range []struct {
		name          string
		later, winner Entry
		want          bool
	}{
		{"a later offset, with an earlier time", Entry{Millis: 1}, Entry{Millis: 2}, true},
		{"another partition, later", Entry{Millis: 2}, Entry{Millis: 1, Partition: 1}, true},
		{"another partition, earlier", Entry{Millis: 1, Partition: 1}, Entry{Millis: 2}, false},
		{"a tie, from a higher partition", Entry{Partition: 1}, Entry{}, true},
		{"a tie, from a lower partition", Entry{}, Entry{Partition: 1}, false},
		{"a lower order_by", Entry{Ordered: true, Order: -1}, Entry{Ordered: true}, false},
		{"a higher order_by", Entry{Ordered: true, Order: 1}, Entry{Ordered: true, Millis: 1, Partition: 1}, true},
		{"an equal order_by", Entry{Ordered: true}, Entry{Ordered: true, Partition: 1}, false},
		{"no order_by", Entry{}, Entry{Ordered: true, Order: 5}, true},
	} {
		if got := tc.later.Beats(tc.winner); got != tc.want {
			t.Errorf("%s wins: %t, want %t", tc.name, got, tc.want)
		}
	}
}

// This is the example in the comment on Rule.
func TestTheWorkedExampleOfRules(t *testing.T) {
	records := []Entry{
		{Seq: 'A', Partition: 0, Millis: 20},
		{Seq: 'B', Partition: 1, Millis: 10},
		{Seq: 'C', Partition: 0, Millis: 15},
		{Seq: 'D', Partition: 1, Millis: 30, Deleted: true},
		{Seq: 'E', Partition: 0, Millis: 25},
		{Seq: 'F', Partition: 1, Millis: 28},
	}
	for rule, want := range map[Rule]string{Last: "AACDDF", First: "ABBDDF", Arrival: "ABCDEF"} {
		index, got := New(rule, false, nil), ""
		key := index.Hash([]byte("key"))
		for _, e := range records {
			index.Claim(key, e)
			winner, _ := index.Get(key)
			got += string(rune(winner.Seq))
		}
		if got != want {
			t.Errorf("under rule %d the winners are %s, want %s", rule, got, want)
		}
	}
}

func TestIndexAgreesWithMap(t *testing.T) {
	for _, ordered := range []bool{false, true} {
		random := rand.New(rand.NewPCG(1, 2))
		index, winners := New(Last, ordered, memory.NewArena(200<<10, t.TempDir())), map[Hash]Entry{}
		for seq := uint64(1); seq <= 100_000; seq++ {
			h := index.Hash(fmt.Append(nil, random.IntN(20_000)))
			e := Entry{Seq: seq, Millis: random.Int64N(5) - 1, Partition: random.Int32N(3) << 28, Deleted: random.IntN(3) == 0}
			if ordered && random.IntN(2) == 0 {
				e.Ordered, e.Order = true, random.Int64N(9)-4
			}
			winner, taken := winners[h]
			if got, ok := index.Get(h); got != winner || ok != taken {
				t.Fatalf("Get gives %+v, %t, want %+v, %t", got, ok, winner, taken)
			}
			loser := seq
			if !taken || e.Beats(winner) {
				winners[h], loser = e, winner.Seq
			}
			index.Warm([]Hash{h})
			if got := index.Claim(h, e); got != loser {
				t.Fatalf("%+v against %+v: seq %d lost, want %d", e, winner, got, loser)
			}
			if seq%10_000 == 0 {
				last := seq - random.Uint64N(5000)
				index.RemoveDeletes(last)
				maps.DeleteFunc(winners, func(_ Hash, e Entry) bool { return e.Deleted && e.Seq <= last })
				checkAll(t, index, winners)
			}
		}
	}
}

func checkAll(t *testing.T, index *Index, winners map[Hash]Entry) {
	t.Helper()
	got, want := map[Entry]int{}, map[Entry]int{}
	for e := range index.All() {
		got[e]++
	}
	for _, e := range winners {
		want[e]++
	}
	if keys := index.Size().Keys; !maps.Equal(got, want) || int(keys) != len(want) {
		t.Fatalf("the index yields %d entries and counts %d, which are not the %d wanted", len(got), keys, len(want))
	}
}

func TestKeyTakesAtMost64Bytes(t *testing.T) {
	for _, ordered := range []bool{false, true} {
		index := New(Last, ordered, nil)
		check := func() {
			if s := index.Size(); s.Keys >= 5000 && s.Bytes > 64*s.Keys {
				t.Fatalf("%d keys take %d bytes each (ordered: %t)", s.Keys, s.Bytes/s.Keys, ordered)
			}
		}
		for seq := uint64(1); seq <= 200_000; seq++ {
			index.Claim(index.Hash(fmt.Append(nil, seq)), Entry{Seq: seq, Deleted: seq%10 > 0})
			check()
		}
		index.RemoveDeletes(200_000)
		check()
	}
}

func TestIndexOutgrowsItsMemory(t *testing.T) {
	const budget, keys = 10 << 20, 400_000
	dir := t.TempDir()
	fill := func(index *Index, n uint64) Size {
		defer index.Clear()
		for seq := uint64(1); seq <= n; seq++ {
			index.Claim(index.Hash(fmt.Append(nil, seq)), Entry{Seq: seq})
		}
		for seq := uint64(1); seq <= n; seq++ {
			if e, _ := index.Get(index.Hash(fmt.Append(nil, seq))); e.Seq != seq {
				t.Fatalf("key %d has seq %d", seq, e.Seq)
			}
		}
		return index.Size()
	}
	arena := memory.NewArena(budget, dir)
	if s := fill(New(Last, false, arena), keys); s.FileBytes == 0 || s.Bytes-s.FileBytes > budget {
		t.Errorf("a large index has %+v", s)
	}
	if s := fill(New(Last, false, arena), keys/4); s.FileBytes > 0 {
		t.Errorf("the first index kept its memory, so the next has %+v", s)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("files are left: %v", left)
	}
	if s := fill(New(Last, false, memory.NewArena(budget, filepath.Join(dir, "missing"))), keys); s.Keys != keys {
		t.Errorf("with nowhere to write, the index has %+v", s)
	}
}
