package column

import "bytes"

// Index finds the fields of a struct by name, in constant time however many it has.
type Index struct {
	v Value
	// next is the position after the field that was found last, since fields are usually looked up in order.
	next int
	// positions is filled only for a wide struct, once a field has been looked up out of order.
	positions map[string]int
}

// IndexOf returns an index of the struct v, which may be nil.
func IndexOf(v Value) Index { return Index{v: v, next: 1} }

// Find returns the named field, even if it is null, or nil.
func (x *Index) Find(name []byte) Value {
	const maxScannedNodes = 64
	at := x.next
	if at >= len(x.v) || !bytes.Equal(x.v[at].Name, name) {
		if len(x.v) > maxScannedNodes {
			at = x.positionOf(name)
		} else {
			at = x.scan(name)
		}
	}
	if at == 0 {
		return nil
	}
	found := x.v.At(at)
	x.next = at + len(found)
	return found
}

func (x *Index) scan(name []byte) int {
	for i := 1; i < len(x.v); i += len(x.v.At(i)) {
		if bytes.Equal(x.v[i].Name, name) {
			return i
		}
	}
	return 0
}

func (x *Index) positionOf(name []byte) int {
	if x.positions == nil {
		x.positions = map[string]int{}
		for i := 1; i < len(x.v); i += len(x.v.At(i)) {
			x.positions[string(x.v[i].Name)] = i
		}
	}
	return x.positions[string(name)]
}
