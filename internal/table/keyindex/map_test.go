package keyindex

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/frazil-io/frazil/internal/system/memory"
)

func sizeOf(m *Map) Size {
	size := m.size()
	size.Keys = int64(m.Len())
	return size
}

func TestAKeyInAMapTakesAtMost64Bytes(t *testing.T) {
	for _, ordered := range []bool{false, true} {
		index := NewMap(ordered, nil)
		check := func() {
			if s := sizeOf(index); s.Keys >= 5000 && s.Bytes > 64*s.Keys {
				t.Fatalf("%d keys take %d bytes each (ordered: %t)", s.Keys, s.Bytes/s.Keys, ordered)
			}
		}
		for seq := uint64(1); seq <= 200_000; seq++ {
			index.Put(index.Hash(fmt.Append(nil, seq)), Entry{Seq: seq, Deleted: seq%10 > 0})
			check()
		}
		index.removeDeletes(200_000)
		check()
	}
}

func TestAMapOutgrowsItsMemory(t *testing.T) {
	const budget, keys = 10 << 20, 400_000
	dir := t.TempDir()
	fill := func(index *Map, n uint64) Size {
		defer index.Clear()
		for seq := uint64(1); seq <= n; seq++ {
			index.Put(index.Hash(fmt.Append(nil, seq)), Entry{Seq: seq})
		}
		for seq := uint64(1); seq <= n; seq++ {
			if e, _ := index.Get(index.Hash(fmt.Append(nil, seq))); e.Seq != seq {
				t.Fatalf("key %d has seq %d", seq, e.Seq)
			}
		}
		return sizeOf(index)
	}
	arena := memory.NewArena(budget, dir)
	if s := fill(NewMap(false, arena), keys); s.SpilledBytes == 0 || s.Bytes-s.SpilledBytes > budget {
		t.Errorf("a large index has %+v", s)
	}
	if s := fill(NewMap(false, arena), keys/4); s.SpilledBytes > 0 {
		t.Errorf("the first index kept its memory, so the next has %+v", s)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("files are left: %v", left)
	}
	if s := fill(NewMap(false, memory.NewArena(budget, filepath.Join(dir, "missing"))), keys); s.Keys != keys {
		t.Errorf("with nowhere to write, the index has %+v", s)
	}
}
