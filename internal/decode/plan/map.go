package plan

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

var errNullKey = errors.New("a map with a null key, which Iceberg cannot hold")

// CloseMap ends the map at index at of dst. Engines fail on a key that repeats,
// so its last entry alone stays, as in each format's own readers.
func (s *Scratch) CloseMap(dst column.Value, at int) (column.Value, error) {
	base := len(s.Stack)
	for i := at + 1; i < len(dst); i = entryEnd(dst, i) {
		if dst[i].Kind == schema.Null {
			return dst, errNullKey
		}
		s.Stack = append(s.Stack, i)
	}
	entries := s.Stack[base:]
	s.Stack = s.Stack[:base]

	byKey := func(i, j int) int { return compareKeys(dst.At(i), dst.At(j)) }
	slices.SortFunc(entries, func(i, j int) int { return cmp.Or(byKey(i, j), j-i) })
	if last := slices.CompactFunc(entries, func(i, j int) bool { return byKey(i, j) == 0 }); len(last) < len(entries) {
		slices.Sort(last)
		end := at + 1
		for _, i := range last {
			end += copy(dst[end:], dst[i:entryEnd(dst, i)])
		}
		dst = dst[:end]
	}
	dst.Close(at)
	return dst, nil
}

// entryEnd returns the index after the entry whose key is at i.
func entryEnd(v column.Value, i int) int {
	i += len(v.At(i))
	return i + len(v.At(i))
}

func compareKeys(a, b column.Value) int {
	for i := range min(len(a), len(b)) {
		m, n := &a[i], &b[i]
		if order := bytes.Compare(m.Bytes, n.Bytes); order != 0 {
			return order
		}
		if order := cmp.Or(
			cmp.Compare(m.Int, n.Int), cmp.Compare(m.Kind, n.Kind), cmp.Compare(m.Inner, n.Inner),
			cmp.Compare(m.Scale, n.Scale), bytes.Compare(m.Name, n.Name),
		); order != 0 {
			return order
		}
		if m.Kind == schema.Decimal && m.High != n.High {
			return cmp.Compare(m.High, n.High)
		}
	}
	return len(a) - len(b)
}
