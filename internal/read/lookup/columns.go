package lookup

import (
	"cmp"
	"context"
	"encoding/binary"
	"math/rand/v2"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
)

// The table's index cannot find a prefix, nor a key whose columns differ from
// what its record spelled. For those, each chunk gets a sorted index of the
// columns when it is first asked. Chunks never change, so nothing maintains it.

// indexEntry is 96 bits of the hash of a row's columns, and the row's position.
type indexEntry struct {
	low            uint64
	high, position uint32
}

const indexEntryBytes = 16

var seed = rand.Uint64()

func entryOf(spelled []byte, position int) indexEntry {
	h := xxh3.Hash128Seed(spelled, seed)
	return indexEntry{h.Lo, uint32(h.Hi), uint32(position)}
}

func compareHashes(a, b indexEntry) int {
	return cmp.Or(cmp.Compare(a.low, b.low), cmp.Compare(a.high, b.high))
}

// appendSpelling appends a value so that a run of them can be read in only one way.
func appendSpelling(dst []byte, v column.Value) []byte {
	if v[0].Kind == schema.Null {
		return binary.LittleEndian.AppendUint32(dst, 0)
	}
	start := len(dst)
	dst = v.AppendText(dst)
	return binary.LittleEndian.AppendUint32(dst, uint32(len(dst)-start+1))
}

// findByColumns answers the questions that have columns, and no match yet.
func (s *Service) findByColumns(ctx context.Context, at table.Loaded, questions []question, matches []Match) error {
	var open []int
	for i, q := range questions {
		if matches[i].Prefix = q.prefix; q.places != nil && matches[i].seqs == nil {
			open = append(open, i)
		}
	}
	if open == nil {
		return nil
	}
	found := 0
	for _, p := range at.Snapshot.Lists[table.Live].Parts {
		indexes := map[int][]indexEntry{} // also of those that are too large for the cache
		for _, i := range open {
			q, m := questions[i], &matches[i]
			if indexes[len(q.places)] == nil {
				index, err := s.index(ctx, at, p, q.places, questions)
				if err != nil {
					return err
				}
				indexes[len(q.places)] = index
			}
			found -= len(m.seqs)
			m.seqs = appendAlive(m.seqs, p, indexes[len(q.places)], entryOf(q.spelled, 0))
			if slices.Sort(m.seqs); !q.prefix { // of two keys with the same columns, the later
				m.seqs = m.seqs[max(len(m.seqs)-1, 0):]
			}
			if found += len(m.seqs); found > MaxRows {
				return errTooMuch
			}
		}
	}
	return nil
}

func isAlive(p table.Part, seq uint64) bool {
	return !p.Older.Seqs.Contains(seq) && !p.Recent.Seqs.Contains(seq)
}

func appendAlive(seqs []uint64, p table.Part, index []indexEntry, want indexEntry) []uint64 {
	i, _ := slices.BinarySearchFunc(index, want, compareHashes)
	for ; i < len(index) && compareHashes(index[i], want) == 0 && len(seqs) <= MaxRows; i++ {
		if seq := p.Seqs.At(uint64(index[i].position)); isAlive(p, seq) {
			seqs = append(seqs, seq)
		}
	}
	return seqs
}

// index returns that of the chunk's columns at the places, which lead the key.
// If the cache cannot hold that, it has only the live rows that the questions ask for.
func (s *Service) index(
	ctx context.Context, at table.Loaded, p table.Part, places []int, questions []question,
) ([]indexEntry, error) {
	current := at.Snapshot.Schema
	key := cacheKey{current, p.ID, len(places)}
	if index := s.cache.get(key).index; index != nil {
		return index, nil
	}
	if !at.Local(p.ID) { // so that no other table's lookup waits for the lake
		if err := at.CheckChunk(ctx, p.ID); err != nil {
			return nil, err
		}
	}
	s.indexing.Lock()
	defer s.indexing.Unlock()
	if index := s.cache.get(key).index; index != nil {
		return index, nil
	}
	var (
		index    = []indexEntry{}
		wanted   map[indexEntry]bool // nil if every row is
		position int
		cell     column.Value
		spelled  []byte
	)
	if p.Rows*indexEntryBytes < s.cache.limit {
		index = slices.Grow(index, int(p.Rows))
	} else {
		wanted = map[indexEntry]bool{}
		for _, q := range questions {
			if len(q.places) == len(places) {
				wanted[entryOf(q.spelled, 0)] = true
			}
		}
	}
	pick := func(f schema.Field) bool {
		return slices.ContainsFunc(places, func(place int) bool { return current.Fields[place].ID == f.ID })
	}
	for rows, err := range at.Scan(ctx, []table.Part{{Chunk: p.Chunk}}, pick) {
		if err != nil {
			return nil, err
		}
		for i := range rows.Len {
			spelled = spelled[:0]
			for _, place := range places {
				cell = append(cell[:0], column.Node{})
				if values, stored := rows.Column(current, place); values != nil {
					cell = column.AppendCell(cell[:0], stored, values, i)
				}
				spelled = appendSpelling(spelled, cell)
			}
			if wanted == nil || wanted[entryOf(spelled, 0)] && isAlive(p, uint64(rows.Seqs()[i])) {
				index = append(index, entryOf(spelled, position))
			}
			position++
		}
		if wanted != nil && len(index) > MaxRows+len(questions) {
			return nil, errTooMuch
		}
	}
	slices.SortFunc(index, compareHashes)
	if wanted == nil {
		s.cache.add(key, cached{index: index})
	}
	return index, nil
}
