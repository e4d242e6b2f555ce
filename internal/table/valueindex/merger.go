package valueindex

import (
	"bytes"
	"slices"
)

// Visitor is given entries in order, some at a time that have the same value. It reports
// whether it wants more. It may change the seqs, and must keep neither them nor the value.
type Visitor = func(value []byte, seqs []uint64) bool

// batchEntries is the most entries that a Visitor is given at once.
const batchEntries = 128

// merger reads several runs as one. They must be added in the order of their seqs.
type merger struct {
	descending bool
	cursors    []cursor
	// heap has the cursors that have entries left, with the one that comes next first.
	heap []*cursor
	// These are what the visitor is given.
	value []byte
	seqs  []uint64
}

// add adds the entries of a run that have seqs below end. It returns the run's cursor, which lasts until the next call.
func (m *merger) add(r *Run, end uint64) *cursor {
	m.cursors = slices.Grow(m.cursors, 1)[:len(m.cursors)+1] // which keeps the buffers of an earlier use
	c := &m.cursors[len(m.cursors)-1]
	c.run, c.rank, c.end = r, len(m.cursors), end
	return c
}

// reset lets go of the runs.
func (m *merger) reset() {
	for i := range m.cursors {
		c := &m.cursors[i]
		c.run, c.rest, c.blocks, c.directory, c.err = nil, nil, nil, nil, nil
	}
	m.cursors = m.cursors[:0]
}

// visit gives visit the entries from a position on, up to those with the value stop. Descending, it gives those before
// the position, down to and including those with the value stop. It reports whether visit wants more.
func (m *merger) visit(from *Position, stop []byte, visit Visitor) (bool, error) {
	m.heap = m.heap[:0]
	for i := range m.cursors {
		c := &m.cursors[i]
		isFound := m.descending && c.seekBefore(from) || !m.descending && c.seek(from)
		if c.err != nil {
			return false, c.err
		}
		if isFound && m.isWithin(c, stop) {
			m.heap = append(m.heap, c)
		}
	}
	for i := len(m.heap)/2 - 1; i >= 0; i-- {
		m.siftDown(i)
	}
	for len(m.heap) > 0 {
		// Runs do not interleave within one value, so all of this run's entries with it come next.
		c := m.heap[0]
		hasMore := m.takeBatch(c)
		if c.err != nil {
			return false, c.err
		}
		if len(m.seqs) > 0 && !visit(m.value, m.seqs) {
			return false, nil
		}
		if !hasMore || !m.isWithin(c, stop) {
			m.heap[0] = m.heap[len(m.heap)-1]
			m.heap = m.heap[:len(m.heap)-1]
		}
		m.siftDown(0)
	}
	return true, nil
}

// takeBatch moves a cursor past some of the entries with its value, and reports whether it has any entry left.
func (m *merger) takeBatch(c *cursor) (hasMore bool) {
	m.value, m.seqs = append(m.value[:0], c.Value...), m.seqs[:0]
	for range batchEntries {
		if c.Seq < c.end {
			m.seqs = append(m.seqs, c.Seq)
		}
		hasMore = m.descending && c.backward() || !m.descending && c.forward()
		if !hasMore || c.isNewValue && !bytes.Equal(c.Value, m.value) {
			break
		}
	}
	return hasMore
}

func (m *merger) isWithin(c *cursor, stop []byte) bool {
	return bytes.Compare(c.Value, stop) < 0 != m.descending
}

func (m *merger) comesFirst(a, b *cursor) bool {
	order := bytes.Compare(a.Value, b.Value)
	return (order < 0 || order == 0 && a.rank < b.rank) != m.descending
}

func (m *merger) siftDown(i int) {
	for child := 2*i + 1; child < len(m.heap); i, child = child, 2*child+1 {
		if child+1 < len(m.heap) && m.comesFirst(m.heap[child+1], m.heap[child]) {
			child++
		}
		if !m.comesFirst(m.heap[child], m.heap[i]) {
			return
		}
		m.heap[i], m.heap[child] = m.heap[child], m.heap[i]
	}
}
