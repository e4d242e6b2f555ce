package decode

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/override"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// Under the setting key, a key is made from typed values, and 7 is another key than "7". So each record's
// values are converted to the types that those columns have in the table's imported rows.

// KeyMismatch starts the reason of a record whose key cannot be that of an imported row.
const KeyMismatch = "a record's key cannot match an imported row's: "

// agreeWithImport makes the picked columns give the keys that the table's imported rows have.
func (p *keyColumnPicker) agreeWithImport() error {
	c := &p.change
	if c.isGiven && c.decoding.Imported.KeyKinds == "" && p.record.Partition == column.ImportedPartition {
		p.recordImportedKinds()
		return nil
	}
	if err := p.matchImportedKinds(); err != nil {
		return err
	}
	if !c.isGiven && c.op == schema.Upsert && !c.decoding.Imported.KeysMatch {
		p.decoding.Edit().Imported.KeysMatch = true
	}
	return nil
}

// explainMissingKey returns the error of a record that lacks a column of the key. A name
// in another letter case is no mistake of one record, but a difference from the imported rows.
func (p *keyColumnPicker) explainMissingKey(name string, row column.Value) error {
	err := plan.In([]byte(name), missingKeyValue(name, row))
	if other := nameInOtherCase(name, row); other != "" && p.change.decoding.Imported.HasRows {
		return p.keyMismatch(fmt.Errorf("%w. Join the two, as in rename: {%.200q: %.200q}", err, other, name))
	}
	return err
}

// recordImportedKinds stores the kinds of the key's columns, which a mask would hide, at the first imported row.
func (p *keyColumnPicker) recordImportedKinds() {
	var kinds strings.Builder
	for field := range p.picked.Parts() {
		if name := string(field[0].Name); !strings.Contains(name, "\n") {
			fmt.Fprintf(&kinds, "%d\t%s\n", field[0].Kind, name)
		}
	}
	p.decoding.Edit().Imported.KeyKinds = kinds.String()
}

// matchImportedKinds converts the picked columns to the types that the imported rows have. A type override does
// that for its own column. If a value cannot be converted, the table stops until some record has shown that the
// settings are right. After that such a record is a reject.
func (p *keyColumnPicker) matchImportedKinds() error {
	c := &p.change
	for _, name := range p.options.Key {
		v, t := p.picked.Field(name), p.importedType(name)
		if v == nil || t.Kind == schema.Null || p.options.Columns[name] != "" {
			continue
		}
		if !convertToKeyType(v, t, p.overrideContext(c.declared.plan)) {
			return p.keyMismatch(fmt.Errorf("the key's column %.200q is of type %s in the imported rows, and this "+
				"record's %s does not convert to that exactly. Give both one type, as in "+
				"columns: {%.200[1]q: %[4]s}", name, t.Kind, v[0].Kind, suggestKeyType(t, v[0].Kind)))
		}
	}
	return nil
}

// keyMismatch returns the error of a record whose key cannot be that of an imported row.
func (p *keyColumnPicker) keyMismatch(reason error) error {
	if p.change.isGiven {
		return reason
	}
	reason = fmt.Errorf("%s%w", KeyMismatch, reason)
	if p.change.decoding.Imported.KeysMatch || p.options.Replay {
		return reason
	}
	return plan.Refusal(reason.Error() + ". If rows have been imported already, then run `frazil rebuild`")
}

// convertToKeyType converts v in place, and reports whether it then gives the key that a value of the type would.
func convertToKeyType(v column.Value, t schema.Type, context override.Context) bool {
	from := v[0].Kind
	switch {
	case from == t.Kind, from.Nested() && t.Kind.Nested():
		return true
	case isIntegerKind(from) && (isIntegerKind(t.Kind) || t.Kind == schema.Double):
		return true
	case isIntegerKind(from) && t.Kind == schema.String:
		text := context.Scratch.Keep(v.AppendText(context.Scratch.Bytes))
		v[0] = column.Node{Kind: schema.String, Name: v[0].Name, Bytes: text}
		return true
	case !mayConvert(from, t.Kind):
		return false
	}
	converted, ok := convertExactly(v, t, context)
	if ok {
		v[0] = converted
	}
	return ok
}

// importedType returns the type that a column of the key has in the stored rows, or had before it was
// masked. It is the zero type if that is not known.
func (p *keyColumnPicker) importedType(name string) schema.Type {
	if !p.isMasked(name) {
		if at := p.stored.Find(name); at >= 0 {
			return p.stored.Fields[at].Type
		}
		return schema.Type{}
	}
	for line := range strings.Lines(p.change.decoding.Imported.KeyKinds) {
		if number, ofName, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t"); ofName == name {
			kind, _ := strconv.Atoi(number) // recordImportedKinds wrote it
			return schema.Of(schema.Kind(kind))
		}
	}
	return schema.Type{}
}

// suggestKeyType is SuggestType for a column of the key. Text would hold both values, but as two keys.
func suggestKeyType(imported schema.Type, seen schema.Kind) string {
	switch suggested := SuggestType(imported, seen); {
	case suggested != "string":
		return suggested
	case imported.Kind == schema.Int:
		return schema.Long.String()
	case imported.Kind == schema.Decimal && imported.Precision > 0:
		return fmt.Sprintf(`"decimal(%d,%d)"`, imported.Precision, imported.Scale)
	default:
		return imported.Kind.String()
	}
}

// SuggestType returns the entry of the setting columns that is likeliest to give one type to an imported column and
// to records whose values are of another kind.
func SuggestType(imported schema.Type, seen schema.Kind) string {
	isInstant := imported.Kind == schema.Timestamp || imported.Kind == schema.Timestamptz
	switch {
	case isInstant && seen >= schema.Int && seen <= schema.Decimal:
		return strconv.Quote(imported.Kind.String() + "(millis)")
	case imported.Kind == schema.Timestamptz && seen == schema.String:
		return "timestamp"
	case imported.Kind == schema.Timestamp && seen == schema.String:
		return "timestamptz"
	case imported.Kind == schema.Decimal && imported.Precision > 0 && (seen == schema.String || seen == schema.Binary):
		return fmt.Sprintf(`"decimal(%d,%d,base64)"`, imported.Precision, imported.Scale)
	default:
		return "string"
	}
}
