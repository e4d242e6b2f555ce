package lookup

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/envelope"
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
	// The table's index may have it as the key's fields, spelled in any way from
	// first on, as plain text, or as canonical.
	fields           []column.Value
	first            spelling
	plain, canonical []byte
	// places, if set, are the columns to search after that, and spelled their values.
	places  []int
	spelled []byte
	prefix  bool
}

// questionBytes estimates the memory that the questions for the keys take.
func questionBytes(keys []Key) (total int64) {
	const (
		perKey   = 320
		perValue = 160 // a column.Node, in a slice that has grown
		shortKey = 64
	)
	for _, key := range keys {
		total += perKey + 2*int64(len(key))
		if len(key) > shortKey {
			values := bytes.Count(key, []byte(",")) + bytes.Count(key, []byte("[")) + bytes.Count(key, []byte("{"))
			total += perValue * int64(values)
		}
	}
	return total
}

// keying is how a table's rows are found.
type keying struct {
	columns *schema.Schema
	// fields are the key's columns, those of the prefix first. places and sources follow them.
	fields  []schema.Field
	sources [][]byte
	places  []int
	prefix  int
	// masked is set if the index has only hashes. A lookup must not make those,
	// or it would confirm a guess at what is masked.
	masked bool
	// converted is set if a key's columns may not show how its record spelled it.
	converted bool
	// blank is set if the table has no columns yet, and so any key may be of its kind.
	blank bool
	// arrays is set if the keys are the JSON arrays of CockroachDB.
	arrays bool
	// framing has the settings key_format and key_window.
	framing schema.Framing
	// windows counts the last fields, which are a window's times.
	windows int
}

func (s *Service) keying(snapshot *table.Snapshot, options *table.Options) *keying {
	key := cacheKey{schema: snapshot.Schema}
	if k := s.cache.get(key).keying; k != nil {
		return k
	}
	columns, choice := snapshot.Schema, snapshot.Decoding
	k := &keying{masked: choice.Mask != "", converted: choice.MongoDB, blank: len(columns.Fields) == 0}
	k.columns, k.framing, k.arrays = columns, choice.Framing, envelope.Of(&choice) == envelope.CockroachDB
	add := func(place int) bool {
		if place < 0 || slices.Contains(k.places, place) {
			return false
		}
		f := columns.Fields[place]
		namesIt := func(name string) bool { return columns.SourceOf(name) == f.Source }
		if !f.Key || len(options.Key) > 0 && !slices.ContainsFunc(options.Key, namesIt) {
			return false
		}
		k.fields, k.places, k.sources = append(k.fields, f), append(k.places, place), append(k.sources, []byte(f.Source))
		k.converted = k.converted || f.Pin != "" || f.Type.Kind > schema.Long && f.Type.Kind != schema.String
		return true
	}
	for k.prefix < len(options.Prefix) && add(columns.Find(options.Prefix[k.prefix])) {
		k.prefix++
	}
	for _, name := range options.Key {
		add(columns.Find(name))
	}
	for _, windows := range []bool{false, true} {
		for place, f := range columns.Fields {
			if k.isWindow(f) == windows {
				add(place)
			}
		}
	}
	for k.windows < len(k.fields)-1 && k.isWindow(k.fields[len(k.fields)-1-k.windows]) {
		k.windows++
	}
	s.cache.add(key, cached{keying: k})
	return k
}

const keyColumn = "_kafka_key"

func (k *keying) ask(key Key) (question, error) {
	if start := json.Start(key); start == len(key) || key[start] != '{' {
		return k.askText(key)
	}
	object, err := json.Append(nil, key, &plan.Scratch{})
	switch {
	case err != nil && len(k.fields) == 0:
		return k.askText(key)
	case err != nil:
		return question{}, fmt.Errorf("it is not JSON: %w", err)
	case len(object) == 2 && string(object[1].Name) == keyColumn:
		return question{canonical: object.At(1).AppendText([]byte{})}, nil
	case len(k.fields) == 0 && (k.blank || object.Field("$value") != nil):
		return question{canonical: key}, nil
	}
	values := make([]column.Value, len(k.fields))
	for member := range object.Parts() {
		switch at := k.columns.Named(k.fields, string(member[0].Name)); {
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
	if len(k.fields) == 0 && k.arrays {
		return question{plain: arrayKey(text)}, nil
	}
	if len(k.fields) == 0 {
		return question{plain: append([]byte{}, text...)}, nil
	}
	var values []column.Value
	for _, part := range k.split(text) {
		values = append(values, column.Value{column.Text(part)})
	}
	q, err := k.askFields(values, asColumn)
	if !q.prefix { // a topic may have had plain keys too
		q.plain = text
	}
	return q, err
}

// arrayKey takes an array in any spacing, or its only value.
func arrayKey(text []byte) []byte {
	v, err := json.Append(nil, text, &plan.Scratch{})
	if err != nil {
		v = column.Value{column.Text(text)}
	}
	if v[0].Kind != schema.List {
		v = append(column.Value{{Kind: schema.List, Inner: int32(len(v))}}, v...)
	}
	return envelope.AppendArrayKey(nil, v)
}

// askFields is given the leading fields, and the likeliest spelling.
func (k *keying) askFields(values []column.Value, first spelling) (q question, err error) {
	q.prefix = len(values) < len(k.fields)
	if q.prefix && (len(values) == 0 || len(values) > k.prefix) {
		return q, k.lacks(len(values))
	}
	k.respellFormatted(values)
	if !q.prefix && !k.masked {
		q.fields, q.first = values, first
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

func (k *keying) lacks(field int) error {
	if len(k.fields) == 0 {
		return errors.New("it is empty")
	}
	advice := "to look up by a part of it, set lookup_prefix"
	if k.prefix > 0 {
		advice = "a prefix is the leading fields that lookup_prefix names"
	}
	return fmt.Errorf("it lacks the field %s. The table's key is %s; %s", k.fields[field].Name, k, advice)
}

func (k *keying) String() string {
	names := make([]string, len(k.fields))
	for i, f := range k.fields {
		names[i] = f.Name
	}
	return strings.Join(names, ":")
}
