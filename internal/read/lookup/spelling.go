package lookup

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"strconv"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/canonical"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
)

// A record's key may spell a field in another way than its column does.
type spelling uint8

const (
	asGiven spelling = iota
	asColumn
	asNumber
	asText
)

// prober tries the spellings of keys in a table's index. Most are found by the first.
type prober struct {
	table.Finder
	*keying
	object column.Value
	key    []byte
}

// find returns the seq of the key's row, or zero.
func (p *prober) find(q *question) (seq uint64) {
	for how := q.first; how <= asText && q.fields != nil && seq == 0; how++ {
		p.object = append(p.object[:0], column.Node{Kind: schema.Struct})
		for i, v := range q.fields {
			if at := len(p.object); how == asGiven || v[0].Kind != schema.Null {
				p.object = respell(p.object, v, how, p.fields[i].Type)
				p.object[at].Name = p.sources[i]
			}
		}
		p.object.Close(0)
		seq = p.try(p.object)
	}
	switch {
	case seq != 0:
		return seq
	case q.plain != nil:
		return p.findPlain(q.plain)
	case q.canonical != nil:
		return p.Find(q.canonical)
	default:
		return 0
	}
}

func (p *prober) try(key column.Value) uint64 {
	p.key = canonical.AppendKey(p.key[:0], key)
	return p.Find(p.key)
}

func (p *prober) tryBytes(key []byte) uint64 {
	p.object = append(p.object[:0], column.Node{Kind: schema.Binary, Bytes: key})
	return p.try(p.object)
}

// tryInteger passes over bytes that read as plain text, which are far more likely another key,
// unless the table is known to have binary keys of their width.
func (p *prober) tryInteger(key []byte) uint64 {
	seq := p.tryBytes(key)
	if len(p.key) > len(key) || bytes.ContainsAny(key, "\t\n\r") || len(key) == p.framing.BinaryKeyBytes {
		return seq
	}
	return 0
}

// findPlain tries the keys without fields that the text may stand for.
func (p *prober) findPlain(text []byte) (seq uint64) {
	if seq = p.tryBytes(text); seq != 0 {
		return seq
	}
	if digits, ok := bytes.CutPrefix(text, []byte(`\x`)); ok {
		if raw, err := hex.AppendDecode(nil, digits); err == nil {
			return p.tryBytes(raw)
		}
	}
	n, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil || strconv.FormatInt(n, 10) != string(text) {
		return 0
	}
	// As a schema has it, and as Kafka's own serializers write a long and an int.
	long := binary.BigEndian.AppendUint64(nil, uint64(n))
	if seq = cmp.Or(p.try(column.Value{{Kind: schema.Long, Int: n}}), p.tryInteger(long)); seq == 0 && n == int64(int32(n)) {
		return p.tryInteger(long[4:])
	}
	return seq
}

// textOf keeps all the digits of a JSON number.
func textOf(v column.Value) []byte {
	if n := v[0]; len(n.Bytes) > 0 && !bytes.ContainsAny(n.Bytes, "eE") && n.Kind == schema.Double || n.Kind == schema.String {
		return n.Bytes
	}
	return v.AppendText(nil)
}

func respell(dst, v column.Value, how spelling, t schema.Type) column.Value {
	if how == asGiven || v[0].Kind.Nested() {
		return append(dst, v...)
	}
	text := textOf(v)
	if how == asNumber {
		t = schema.Of(schema.Long)
	}
	if how != asText {
		// Only a column of numbers says that 007 is 7.
		if n, ok := column.Parse(string(text), t); ok && (how == asColumn || strconv.FormatInt(n.Int, 10) == string(text)) {
			return append(dst, n)
		}
	}
	return append(dst, column.Text(text))
}
