package column

import "bytes"

// Index finds the fields of a struct by name, in constant time however wide that is.
type Index struct {
	v Value
	// next is the place after the field that was found last, since fields are mostly sought in their order.
	next int
	// places is filled only for a wide struct, once a field has been sought out of order.
	places map[string]int
}

// IndexOf returns an index of the struct v, which may be nil.
func IndexOf(v Value) Index { return Index{v: v, next: 1} }

// Find returns the named field, even if it is null, or nil.
func (x *Index) Find(name []byte) Value {
	const scannedNodes = 64
	at := x.next
	if at >= len(x.v) || !bytes.Equal(x.v[at].Name, name) {
		if len(x.v) > scannedNodes {
			at = x.placeOf(name)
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

func (x *Index) placeOf(name []byte) int {
	if x.places == nil {
		x.places = map[string]int{}
		for i := 1; i < len(x.v); i += len(x.v.At(i)) {
			x.places[string(x.v[i].Name)] = i
		}
	}
	return x.places[string(name)]
}
