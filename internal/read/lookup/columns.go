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

// The key index cannot find a prefix, nor a key whose columns differ from the key of its
// record. For those, each chunk gets a hash list when it is first searched: the sorted
// hashes of those columns of its rows. Chunks never change, so a list needs no updates.

// hashEntry is 96 bits of the hash of a row's columns, and the row's position.
type hashEntry struct {
	low            uint64
	high, position uint32
}

const hashEntryBytes = 16

var seed = rand.Uint64()

func entryOf(encoded []byte, position int) hashEntry {
	h := xxh3.Hash128Seed(encoded, seed)
	return hashEntry{h.Lo, uint32(h.Hi), uint32(position)}
}

func compareHashes(a, b hashEntry) int {
	return cmp.Or(cmp.Compare(a.low, b.low), cmp.Compare(a.high, b.high))
}

// appendEncoded appends a value so that no two sequences of values have the same bytes.
func appendEncoded(dst []byte, v column.Value) []byte {
	if v[0].Kind == schema.Null {
		return binary.LittleEndian.AppendUint32(dst, 0)
	}
	start := len(dst)
	dst = v.AppendText(dst)
	return binary.LittleEndian.AppendUint32(dst, uint32(len(dst)-start+1))
}

// findByColumns answers the searches that have columns, and no match yet. They were made under the options.
func (s *Service) findByColumns(
	ctx context.Context, at table.Loaded, options *table.Options, searches []search, matches []Match,
) error {
	var unanswered []int
	for i, q := range searches {
		matches[i].Prefix = q.prefix
		if q.places != nil && matches[i].seqs == nil {
			unanswered = append(unanswered, i)
		}
	}
	if unanswered == nil {
		return nil
	}
	found := 0
	for _, p := range at.Snapshot.Lists[table.Live].Parts {
		lists := map[int][]hashEntry{} // by number of columns, including lists that are too large to cache
		for _, i := range unanswered {
			q, m := searches[i], &matches[i]
			if lists[len(q.places)] == nil {
				hashes, err := s.hashList(ctx, at, options, p, q.places, searches)
				if err != nil {
					return err
				}
				lists[len(q.places)] = hashes
			}
			found -= len(m.seqs)
			m.seqs = appendAlive(m.seqs, p, lists[len(q.places)], entryOf(q.encoded, 0))
			slices.Sort(m.seqs)
			if !q.prefix { // if two keys have the same columns, the later row is the answer
				m.seqs = m.seqs[max(len(m.seqs)-1, 0):]
			}
			found += len(m.seqs)
			if found > MaxRows {
				return errTooMuch
			}
		}
	}
	return nil
}

func isAlive(p table.Part, seq uint64) bool {
	return !p.Older.Seqs.Contains(seq) && !p.Recent.Seqs.Contains(seq)
}

func appendAlive(seqs []uint64, p table.Part, hashes []hashEntry, want hashEntry) []uint64 {
	i, _ := slices.BinarySearchFunc(hashes, want, compareHashes)
	for ; i < len(hashes) && compareHashes(hashes[i], want) == 0 && len(seqs) <= MaxRows; i++ {
		if seq := p.Seqs.At(uint64(hashes[i].position)); isAlive(p, seq) {
			seqs = append(seqs, seq)
		}
	}
	return seqs
}

// hashList returns the hash list of the chunk's columns at the places, which are the key's first columns.
// If the cache could not hold the whole list, it returns one of only the live rows that the searches want.
func (s *Service) hashList(
	ctx context.Context, at table.Loaded, options *table.Options, p table.Part, places []int, searches []search,
) ([]hashEntry, error) {
	current := at.Snapshot.Schema
	key := cacheKey{current, options, p.ID, len(places)}
	if hashes := s.cache.get(key).hashes; hashes != nil {
		return hashes, nil
	}
	if !at.Local(p.ID) { // so that no other table's lookup waits for the lake
		if err := at.CheckChunk(ctx, p.ID); err != nil {
			return nil, err
		}
	}
	select {
	case s.hashing <- struct{}{}:
		defer func() { <-s.hashing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if hashes := s.cache.get(key).hashes; hashes != nil {
		return hashes, nil
	}
	var (
		hashes   = []hashEntry{}
		wanted   map[hashEntry]bool // nil if every row is
		position int
		cell     column.Value
		encoded  []byte
	)
	if p.Rows*hashEntryBytes < s.cache.listLimit {
		hashes = slices.Grow(hashes, int(p.Rows))
	} else {
		wanted = map[hashEntry]bool{}
		for _, q := range searches {
			if len(q.places) == len(places) {
				wanted[entryOf(q.encoded, 0)] = true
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
			encoded = encoded[:0]
			for _, place := range places {
				cell = append(cell[:0], column.Node{})
				if values, stored := rows.Column(current, place); values != nil {
					cell = column.AppendCell(cell[:0], stored, values, i)
				}
				encoded = appendEncoded(encoded, cell)
			}
			if wanted == nil || wanted[entryOf(encoded, 0)] && isAlive(p, uint64(rows.Seqs()[i])) {
				hashes = append(hashes, entryOf(encoded, position))
			}
			position++
		}
		if wanted != nil && len(hashes) > MaxRows+len(searches) {
			return nil, errTooMuch
		}
	}
	slices.SortFunc(hashes, compareHashes)
	if wanted == nil {
		s.cache.add(key, cached{hashes: hashes})
	}
	return hashes, nil
}
