package mask

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// Masker applies a set. It belongs to one goroutine, and keeps the hashes that
// it makes in that goroutine's scratch.
type Masker struct {
	set             *Set
	scratch         *plan.Scratch
	mac             hash.Hash
	text, sum       []byte
	previous, inner column.Value
	// ParsesText is for stored rows, where a struct may have become JSON text. The fields in that text are then masked.
	ParsesText bool
}

// Masker returns a new masker, or nil for a nil set.
func (s *Set) Masker(scratch *plan.Scratch) *Masker {
	if s == nil {
		return nil
	}
	return &Masker{set: s, scratch: scratch, mac: hmac.New(sha256.New, s.key)}
}

// Hash returns the HMAC-SHA256 of the text, in hexadecimal.
func (m *Masker) Hash(text []byte) []byte {
	m.mac.Reset()
	m.mac.Write(text)
	m.sum = m.mac.Sum(m.sum[:0])
	return m.scratch.Keep(hex.AppendEncode(m.scratch.Bytes, m.sum))
}

// Apply appends the struct v to dst, masked. If v took values from a stored row, previous is that row: its values
// are masked already.
func (m *Masker) Apply(dst, v, previous column.Value) (column.Value, error) {
	m.previous = previous
	return m.apply(dst, v, &m.set.root)
}

// ApplyWithin is Apply for a row that wraps a value which is not a struct, such as a list of structs. The paths
// hold both for the row and within that value.
func (m *Masker) ApplyWithin(dst, row column.Value) (_ column.Value, err error) {
	if covers, _ := m.set.Covers(string(row[1].Name)); !covers && m.set.fields {
		m.previous = nil
		if m.inner, err = m.apply(append(m.inner[:0], row[0]), row[1:], &m.set.root); err != nil {
			return dst, err
		}
		m.inner.Close(0)
		row = m.inner
	}
	return m.Apply(dst, row, nil)
}

var errInText = errors.New("mask names a field within it, but it holds JSON as text: mask all of it")

func (m *Masker) apply(dst, v column.Value, r *rule) (column.Value, error) {
	switch n := &v[0]; {
	case r == nil, n.Kind == schema.Null:
		return append(dst, v...), nil
	case r.action == hashed && len(n.Bytes) == hex.EncodedLen(sha256.Size) && m.isFromPrevious(n):
		return append(dst, *n), nil
	case r.action == hashed:
		m.text = v.AppendText(m.text[:0])
		return append(dst, column.Node{Kind: schema.String, Name: n.Name, Bytes: m.Hash(m.text)}), nil
	case n.Kind.Nested():
		return m.applyParts(dst, v, r)
	case n.Kind == schema.String && isNestedJSON(n.Bytes) && m.ParsesText:
		return m.applyInText(dst, n, r)
	case n.Kind == schema.String && isNestedJSON(n.Bytes) && !m.isFromPrevious(n):
		return dst, errInText
	default:
		return append(dst, *n), nil
	}
}

func (m *Masker) applyInText(dst column.Value, text *column.Node, r *rule) (column.Value, error) {
	parsed, err := json.Append(nil, text.Bytes, m.scratch)
	if err != nil {
		return dst, errInText
	}
	masked, err := m.apply(nil, parsed, r)
	if err != nil {
		return dst, err
	}
	return append(dst, column.Node{Kind: schema.String, Name: text.Name, Bytes: json.Write(nil, masked)}), nil
}

func isNestedJSON(text []byte) bool {
	start := json.Start(text)
	return start < len(text) && (text[start] == '{' || text[start] == '[')
}

// isFromPrevious reports whether a string came from the previous row, where it may be part of a column that has
// widened to text.
func (m *Masker) isFromPrevious(n *column.Node) bool {
	return n.Kind == schema.String &&
		slices.ContainsFunc(m.previous, func(p column.Node) bool { return bytes.Contains(p.Bytes, n.Bytes) })
}

// applyParts passes r on to a list's elements. A name in a path means a map's
// entry with that key, and also a field in any of its other values.
func (m *Masker) applyParts(dst, v column.Value, r *rule) (_ column.Value, err error) {
	start := len(dst)
	dst = append(dst, v[0])
	for i := 1; i < len(v); i += len(v.At(i)) {
		var key column.Value
		inner := r
		switch v[0].Kind {
		case schema.Struct:
			if named := r.field(v[i].Name); named != nil || !r.isMap {
				inner = named
			}
		case schema.Map:
			key = v.At(i)
			i += len(key)
			m.text = key.AppendText(m.text[:0])
			if named := r.field(m.text); named != nil {
				inner = named
			}
		default:
		}
		if inner != nil && inner.action == dropped {
			continue
		}
		if dst, err = m.apply(append(dst, key...), v.At(i), inner); err != nil {
			return dst, plan.In(v[i].Name, err)
		}
	}
	dst.Close(start)
	return dst, nil
}
