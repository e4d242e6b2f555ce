package column

// These bound the blocks of an Arena, unless one value needs more.
const (
	arenaNodes = 2 << 10
	arenaBytes = 64 << 10
)

// Arena copies many values with few allocations. The zero value is ready to use.
type Arena struct {
	nodes blocks[Node]
	text  blocks[byte]
}

// Keep returns a copy of v that shares only its names with it. expected is how many values
// like it the caller has left to keep, with this one.
func (a *Arena) Keep(v Value, expected int) Value {
	size := 0
	for i := range v {
		size += len(v[i].Bytes)
	}
	kept := a.nodes.take(len(v), min(expected*len(v), arenaNodes))
	text := a.text.take(size, min(expected*size, arenaBytes))
	copy(kept, v)
	for i := range kept {
		if n := &kept[i]; n.Bytes != nil {
			end := copy(text, n.Bytes)
			n.Bytes, text = text[:end:end], text[end:]
		}
	}
	return kept
}

// Reset ends the use of the copies so far, so that later ones can have their memory.
func (a *Arena) Reset() {
	a.nodes.reset(arenaNodes)
	a.text.reset(arenaBytes)
}

// blocks hands out parts of large allocations.
type blocks[T any] struct {
	// rest is what is left of the last block in use.
	rest        []T
	used, spare [][]T
}

// take returns room for n elements, which may hold earlier ones. If that takes a new block, it gets the size.
func (b *blocks[T]) take(n, size int) []T {
	if b.rest == nil || n > len(b.rest) {
		if last := len(b.spare) - 1; last >= 0 && n <= len(b.spare[last]) {
			b.rest, b.spare = b.spare[last], b.spare[:last]
		} else {
			b.rest = make([]T, max(n, size))
		}
		b.used = append(b.used, b.rest)
	}
	taken := b.rest[:n:n]
	b.rest = b.rest[n:]
	return taken
}

// reset keeps a bounded number of the blocks that have the usual size.
func (b *blocks[T]) reset(usualSize int) {
	const maxSpare = 24
	for _, block := range b.used {
		if len(block) == usualSize && len(b.spare) < maxSpare {
			b.spare = append(b.spare, block)
		}
	}
	b.rest, b.used = nil, nil
}
