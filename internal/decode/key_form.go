package decode

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/canonical"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// KeyForm says how the columns of a row give the key that its record would have. A table stores it as JSON.
type KeyForm []KeyPart

// KeyPart is one member of a key that has fields, or the whole of one that has none.
type KeyPart struct {
	// Member is the member's name as a canonical key spells it. It is empty for a key without fields.
	Member   string      `json:"member,omitzero"`
	Column   string      `json:"column"`
	Encoding keyEncoding `json:"encoding"`
}

// KeyedRow is the row that a record gave, with its canonical key.
type KeyedRow struct {
	Key []byte
	Row column.Value
}

// KeyedColumn is a column of imported rows that their keys may be made from.
type KeyedColumn struct {
	// Name is its name in the imported rows, and InRecords its name in the records' rows.
	Name, InRecords string
	Type            schema.Type
	// IsIdentifier is set if the imported table declares it as a part of its key.
	IsIdentifier bool
}

// LearnKeyForm finds the form that gives each of the samples its key. There must be at least one. The error
// says why there is no such form, and quotes no value.
func LearnKeyForm(samples []KeyedRow, columns []KeyedColumn) (KeyForm, error) {
	first := keyMembers(samples[0].Key)
	members := make([][]canonical.Member, len(first)) // by part, and then by sample
	hasSameName := func(a, b canonical.Member) bool { return bytes.Equal(a.Name, b.Name) }
	for _, sample := range samples {
		own := keyMembers(sample.Key)
		if !slices.EqualFunc(first, own, hasSameName) {
			return nil, errors.New("the records' keys do not all have the same fields")
		}
		for part := range own {
			members[part] = append(members[part], own[part])
		}
	}
	var form KeyForm
	for _, ofSamples := range members {
		part, err := learnKeyPart(ofSamples, samples, columns)
		if err != nil {
			return nil, err
		}
		form = append(form, part)
	}
	return form, nil
}

// keyMembers returns the members of a canonical key. One that is not an object of fields is one member without a name.
func keyMembers(key []byte) []canonical.Member {
	object, err := json.Append(nil, key, new(plan.Scratch))
	if err == nil && len(object) > 1 && canonical.HasMembers(key, object) {
		return slices.Collect(canonical.Members(key))
	}
	return []canonical.Member{{Value: key}}
}

// KeyFieldNames returns the names of a canonical key's fields, or nil if it has none.
func KeyFieldNames(key []byte) (names []string) {
	for _, m := range keyMembers(key) {
		if m.Name != nil {
			names = append(names, string(m.FieldName()))
		}
	}
	return names
}

// learnKeyPart finds the column that gives one member of every sample's key.
func learnKeyPart(members []canonical.Member, samples []KeyedRow, columns []KeyedColumn) (KeyPart, error) {
	name, what := string(members[0].FieldName()), "the records' keys"
	if members[0].Name != nil {
		what = fmt.Sprintf("the field %.200q of the records' keys", name)
	}
	var found, identifiers []KeyPart
	for _, c := range columns {
		part := KeyPart{Member: string(members[0].Name), Column: c.Name, Encoding: findEncoding(members, samples, c)}
		switch isNamed := members[0].Name != nil && c.InRecords == name; {
		case isNamed && part.Encoding == noEncoding:
			return part, fmt.Errorf("%s cannot be made from the imported column of that name, which is of type %s",
				what, c.Type)
		case isNamed:
			return part, nil
		case part.Encoding == noEncoding:
			continue
		case c.IsIdentifier:
			identifiers = append(identifiers, part)
		}
		found = append(found, part)
	}
	switch {
	case len(identifiers) == 1:
		return identifiers[0], nil
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return KeyPart{}, fmt.Errorf("both of the imported columns %.200q and %.200q could give %s",
			found[0].Column, found[1].Column, what)
	}
	for _, c := range columns {
		if strings.EqualFold(c.InRecords, name) {
			return KeyPart{}, fmt.Errorf("no imported column gives %s. There is %.200q, and letter case counts",
				what, c.Name)
		}
	}
	return KeyPart{}, fmt.Errorf("no imported column gives %s", what)
}

// findEncoding returns the first encoding that turns each sample's value in the column into its member.
// The value is first given the imported type, since that is what will be encoded.
func findEncoding(members []canonical.Member, samples []KeyedRow, c KeyedColumn) keyEncoding {
	e := newKeyPartEncoder()
	values := make([]column.Value, len(samples))
	for i, sample := range samples {
		v := sample.Row.Field(c.InRecords)
		if v == nil {
			v = column.Value{{}}
		}
		values[i] = v.Clone()
		if v[0].Kind != schema.Null && !convertToKeyType(values[i], c.Type, e.change.overrideContext(nil, e.scratch)) {
			return noEncoding
		}
	}
	givesAll := func(how keyEncoding) bool {
		for i := range members {
			if encoded, ok := e.encodeOrNull(&members[i], values[i], how); !ok || !bytes.Equal(encoded, members[i].Value) {
				return false
			}
		}
		return true
	}
	for how := range noEncoding {
		if givesAll(how) {
			return how
		}
	}
	return noEncoding
}

// newKeyPartEncoder returns an encoder for rows that belong to no change.
func newKeyPartEncoder() keyPartEncoder {
	return keyPartEncoder{
		change: &change{decoding: &schema.Draft{DecodeSettings: new(schema.DecodeSettings)}}, scratch: new(plan.Scratch),
	}
}

// encodeOrNull is encode for a value that may be null. Only a key's field can be that.
func (e *keyPartEncoder) encodeOrNull(m *canonical.Member, v column.Value, how keyEncoding) ([]byte, bool) {
	if v == nil || v[0].Kind == schema.Null {
		return []byte("null"), m.Name != nil
	}
	return e.encode(m, v, how)
}

// SetKeys gives each of the rows its Key and KeyFields. A row whose columns give no key keeps none.
func (f KeyForm) SetKeys(rows []Row) {
	e := newKeyPartEncoder()
	members := make([]canonical.Member, len(f))
	for i, part := range f {
		if part.Member != "" {
			members[i].Name = []byte(part.Member)
		}
	}
	for i := range rows {
		f.setKey(&rows[i], members, &e)
	}
}

func (f KeyForm) setKey(row *Row, members []canonical.Member, e *keyPartEncoder) {
	fields := append(make(column.Value, 0, 1+len(f)), column.Node{Kind: schema.Struct})
	for i, part := range f {
		m, v := &members[i], row.Value.Field(part.Column)
		var ok bool
		if m.Value, ok = e.encodeOrNull(m, v, part.Encoding); !ok {
			return
		}
		if m.Name == nil {
			row.Key = m.Value
			return
		}
		if name := m.FieldName(); v != nil && part.Encoding == encodedAsText && string(name) != part.Column {
			fields = appendNamed(fields, name, column.Value{column.Text(v.AppendText(nil))})
		} else if v != nil {
			fields = appendNamed(fields, name, v)
		}
	}
	if len(fields) > 1 { // Rows in which every part is null would replace each other.
		fields.Close(0)
		row.Key, row.KeyFields = canonical.AppendObject(nil, members), fields
	}
}
