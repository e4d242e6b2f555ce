package lookup

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
)

// Key is a key as a user gives it: a JSON object of its fields, or else their
// text, joined by colons.
type Key []byte

// question is the ways in which a table may hold a key.
type question struct {
	// canonical is what to try in the table's index, in order.
	canonical [][]byte
	// places, if set, are the columns to search after that, and spelled their values.
	places  []int
	spelled []byte
	prefix  bool
}

// keying is how a table's rows are found.
type keying struct {
	// fields are the key's columns, those of the prefix first. places follows them.
	fields []schema.Field
	places []int
	prefix int
	// masked is set if the index has only hashes. A lookup must not make those,
	// or it would confirm a guess at what is masked.
	masked bool
	// converted is set if a key's columns may not show how its record spelled it.
	converted bool
}

func (s *Service) keying(at table.Loaded) *keying {
	key := cacheKey{schema: at.Snapshot.Schema}
	if k := s.cache.get(key).keying; k != nil {
		return k
	}
	columns, choice, options := at.Snapshot.Schema, at.Snapshot.Choice, at.Table.Options()
	k := &keying{masked: choice.Mask != "", converted: choice.MongoDB}
	add := func(place int) bool {
		if place < 0 || slices.Contains(k.places, place) {
			return false
		}
		f := columns.Fields[place]
		if !f.Key || len(options.Key) > 0 && !slices.Contains(options.Key, f.Source) {
			return false
		}
		k.fields, k.places = append(k.fields, f), append(k.places, place)
		k.converted = k.converted || f.Pin != "" || f.Type.Kind > schema.Long && f.Type.Kind != schema.String
		return true
	}
	for k.prefix < len(options.Prefix) && add(columns.Find(options.Prefix[k.prefix])) {
		k.prefix++
	}
	for _, name := range options.Key {
		add(columns.Find(name))
	}
	for place := range columns.Fields {
		add(place)
	}
	s.cache.add(key, cached{keying: k})
	return k
}

const keyColumn = "_kafka_key"

func (k *keying) ask(key Key) (question, error) {
	if start := json.Start(key); start == len(key) || key[start] != '{' {
		return k.askText(key)
	}
	object, err := json.Append(nil, key, &plan.Scratch{MaxDepth: json.DefaultMaxDepth})
	switch {
	case err != nil && len(k.fields) == 0:
		return k.askText(key)
	case err != nil:
		return question{}, fmt.Errorf("it is not JSON: %w", err)
	case len(object) == 2 && string(object[1].Name) == keyColumn:
		return question{canonical: [][]byte{object.At(1).AppendText(nil)}}, nil
	case len(k.fields) == 0 && object.Field("$value") != nil:
		return question{canonical: [][]byte{key}}, nil
	}
	values := make([]column.Value, len(k.fields))
	for member := range object.Parts() {
		switch at := schema.Named(k.fields, string(member[0].Name)); {
		case len(k.fields) == 0:
			return question{}, errors.New(`its keys have no fields: give the key itself, as in ["order-7"]`)
		case at < 0 || values[at] != nil:
			return question{}, fmt.Errorf("it has the field %.80q, but the table's key is %s", member[0].Name, k)
		default:
			values[at] = member
		}
	}
	given := slices.IndexFunc(append(values, nil), func(v column.Value) bool { return v == nil })
	if slices.ContainsFunc(values[given:], func(v column.Value) bool { return v != nil }) {
		return question{}, k.lacks(given)
	}
	return k.askFields(values[:given], asGiven)
}

func (k *keying) askText(text []byte) (question, error) {
	if len(k.fields) == 0 {
		return question{canonical: plainKeys(text)}, nil
	}
	var values []column.Value
	for _, part := range bytes.SplitN(text, []byte(":"), len(k.fields)) {
		values = append(values, column.Value{column.Text(part)})
	}
	q, err := k.askFields(values, asColumn)
	if !q.prefix { // a topic may have had plain keys too
		q.canonical = append(q.canonical, decode.AppendKey(nil, column.Value{{Kind: schema.Binary, Bytes: text}}))
	}
	return q, err
}

// plainKeys returns the keys without fields that the text may stand for.
func plainKeys(text []byte) (keys [][]byte) {
	add := func(n column.Node) { keys = append(keys, decode.AppendKey(nil, column.Value{n})) }
	add(column.Node{Kind: schema.Binary, Bytes: text})
	if n, err := strconv.ParseInt(string(text), 10, 64); err == nil && strconv.FormatInt(n, 10) == string(text) {
		// As a schema has it, and as Kafka's own serializers write a long and an int.
		long := binary.BigEndian.AppendUint64(nil, uint64(n))
		add(column.Node{Kind: schema.Long, Int: n})
		if add(column.Node{Kind: schema.Binary, Bytes: long}); n == int64(int32(n)) {
			add(column.Node{Kind: schema.Binary, Bytes: long[4:]})
		}
	} else if digits, ok := bytes.CutPrefix(text, []byte(`\x`)); ok {
		if raw, err := hex.AppendDecode(nil, digits); err == nil {
			add(column.Node{Kind: schema.Binary, Bytes: raw})
		}
	}
	return keys
}

// A record's key may spell a field in another way than its column does.
type spelling uint8

const (
	asGiven spelling = iota
	asColumn
	asNumber
	asText
)

// askFields is given the leading fields, and the likeliest spelling.
func (k *keying) askFields(values []column.Value, first spelling) (q question, err error) {
	q.prefix = len(values) < len(k.fields)
	if q.prefix && (len(values) == 0 || len(values) > k.prefix) {
		return q, k.lacks(len(values))
	}
	object := make(column.Value, 0, 8)
	for how := first; how <= asText && !q.prefix && !k.masked; how++ {
		object = append(object[:0], column.Node{Kind: schema.Struct})
		for i, v := range values {
			if at := len(object); how == asGiven || v[0].Kind != schema.Null {
				object = respell(object, v, how, k.fields[i].Type)
				object[at].Name = []byte(k.fields[i].Source)
			}
		}
		object.Close(0)
		if key := decode.AppendKey(make([]byte, 0, 32), object); len(q.canonical) == 0 || !bytes.Equal(key, q.canonical[len(q.canonical)-1]) {
			q.canonical = append(q.canonical, key)
		}
	}
	if !q.prefix && !k.masked && !k.converted {
		return q, nil
	}
	q.places = k.places[:len(values)]
	for i, v := range values {
		if t := k.fields[i].Type; !t.Kind.Nested() && v[0].Kind != schema.Null {
			n, ok := column.Parse(string(textOf(v)), t)
			if v = (column.Value{n}); !ok {
				return q, fmt.Errorf("its field %s must be of type %s", k.fields[i].Name, t)
			}
		}
		q.spelled = appendSpelling(q.spelled, v)
	}
	return q, nil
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

func (k *keying) lacks(field int) error {
	if len(k.fields) == 0 {
		return errors.New("it is empty")
	}
	return fmt.Errorf("it lacks the field %s. The table's key is %s; to look up by a part of it, set lookup_prefix", k.fields[field].Name, k)
}

func (k *keying) String() string {
	names := make([]string, len(k.fields))
	for i, f := range k.fields {
		names[i] = f.Name
	}
	return strings.Join(names, ":")
}
