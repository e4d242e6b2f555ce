package json

import (
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// RepeatMerger takes out of objects the fields that a later one of the same name replaces. The zero value is ready
// to use. It belongs to one goroutine.
type RepeatMerger struct {
	finder  column.RepeatFinder
	dropped []int
}

// Replaces reports whether a field gives way to the next one of its name.
type Replaces func(earlier, later column.Value) bool

// Merge works in place on some values that follow each other, and returns what is left of them.
func (m *RepeatMerger) Merge(values column.Value, replaces Replaces) column.Value {
	if m.finder.Check(values) == nil {
		return values
	}
	merged := values[:0]
	for at := 0; at < len(values); {
		v := values.At(at)
		at += len(v)
		merged = m.appendMerged(merged, v, replaces)
	}
	return merged
}

// appendMerged appends v with its repeats merged, from the inside out. No value grows, so dst may end where v starts.
func (m *RepeatMerger) appendMerged(dst, v column.Value, replaces Replaces) column.Value {
	start := len(dst)
	dst = append(dst, v[0])
	for i := 1; i < len(v); {
		part := v.At(i)
		i += len(part)
		dst = m.appendMerged(dst, part, replaces)
	}
	dst.Close(start)
	if dst[start].Kind == schema.Struct {
		dst = dst[:start+m.dropRepeats(dst[start:], replaces)]
		dst.Close(start)
	}
	return dst
}

// dropRepeats moves the fields of the struct v that are kept to its start, and returns where they end.
func (m *RepeatMerger) dropRepeats(v column.Value, replaces Replaces) (end int) {
	m.dropped = m.dropped[:0]
	// Each value is compared only with the one before it, which keeps the work linear.
	for _, repeat := range m.finder.Find(v) {
		if replaces(v.At(repeat.Earlier), v.At(repeat.Later)) {
			m.dropped = append(m.dropped, repeat.Earlier)
		}
	}
	if len(m.dropped) == 0 {
		return len(v)
	}
	slices.Sort(m.dropped)
	end, dropped := 1, m.dropped
	for i := 1; i < len(v); {
		field := v.At(i)
		if len(dropped) > 0 && dropped[0] == i {
			dropped = dropped[1:]
		} else {
			end += copy(v[end:], field)
		}
		i += len(field)
	}
	return end
}
