package column

// These bound the blocks of an Arena, unless one value needs more.
const (
	arenaNodes = 2 << 10
	arenaBytes = 64 << 10
)

// Arena copies many values with few allocations. The zero value is ready to use.
type Arena struct {
	nodes Value
	text  []byte
}

// Keep returns a copy of v that shares only its names with it. expected is how many values
// like it the caller has left to keep, with this one.
func (a *Arena) Keep(v Value, expected int) Value {
	size := 0
	for i := range v {
		size += len(v[i].Bytes)
	}
	if len(a.nodes)+len(v) > cap(a.nodes) {
		a.nodes = make(Value, 0, max(len(v), min(expected*len(v), arenaNodes)))
	}
	if len(a.text)+size > cap(a.text) {
		a.text = make([]byte, 0, max(size, min(expected*size, arenaBytes)))
	}
	start := len(a.nodes)
	a.nodes = append(a.nodes, v...)
	kept := a.nodes[start:len(a.nodes):len(a.nodes)]
	for i := range kept {
		if n := &kept[i]; n.Bytes != nil {
			from := len(a.text)
			a.text = append(a.text, n.Bytes...)
			n.Bytes = a.text[from:len(a.text):len(a.text)]
		}
	}
	return kept
}
