package decode

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/canonical"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/decode/rename"
	"github.com/frazil-io/frazil/internal/schema"
)

// fieldTier gives each field that the setting rename names the source name that the table has tied it to. It is the
// last part of fieldRenamer's work, and the same in every format.
type fieldTier struct {
	*workspace
	row, before, eventKey, identity, keyFields column.Value
	key                                        []byte
	// known is the last declaration of which the lineage had nothing to learn.
	known declaration
}

// tieChange renames the fields of the change's key and rows. It may give the change a new lineage.
func (t *fieldTier) tieChange() (err error) {
	c, keepsLast := &t.change, t.options.KeepLastRepeated
	if err := t.tieKey(); err != nil {
		return err
	}
	if c.row, err = t.tie(c.row, &t.row, keepsLast); err != nil {
		return err
	}
	e := &c.event
	if e.After != nil && c.row != nil {
		e.After = c.row
	}
	// An old row decides nothing about the value, and rejecting a delete for it would leave the row in the table.
	if e.Before, err = t.tie(e.Before, &t.before, true); err != nil {
		return err
	}
	if e.Key, err = t.tie(e.Key, &t.eventKey, keepsLast); err != nil {
		return err
	}
	if e.Identity, err = t.tie(e.Identity, &t.identity, keepsLast); err != nil {
		return err
	}
	if e.Changes != nil && c.row == nil {
		if e.Changes, err = t.tiePatch(e.Changes); err != nil {
			return err
		}
	}
	return t.tieDeclaration()
}

// tie returns the value, which may be nil, with its source names. That is in the buffer if any name differs.
func (t *fieldTier) tie(v column.Value, buffer *column.Value, keepsLast bool) (_ column.Value, err error) {
	if found, err := t.inspect(v); found == rename.Fits || err != nil {
		return v, err
	}
	if err := t.scratch.Hold(len(v) * copyBytes); err != nil {
		return v, err
	}
	if *buffer, err = t.ties.Append((*buffer)[:0], v, keepsLast); err != nil {
		return v, fmt.Errorf("%w: change its entry in rename, or set on_repeated_field: last to keep the last", err)
	}
	return *buffer, nil
}

// inspect returns what a value needs, once the change's lineage has learned from it.
func (t *fieldTier) inspect(v column.Value) (rename.Finding, error) {
	found := t.ties.Inspect(v)
	if found != rename.New {
		return found, nil
	}
	c := &t.change
	c.lineage = t.renames.Learn(c.lineage, v)
	if err := t.useSettings(c.lineage); err != nil {
		return found, err
	}
	return t.ties.Inspect(v), nil
}

// tieDeclaration makes the row's declared type follow its fields. That may have fields which the row lacks.
func (t *fieldTier) tieDeclaration() error {
	d := &t.change.declared
	if d.plan == nil || t.change.op != schema.Upsert {
		return nil
	}
	d.ties = t.ties
	if *d == t.known {
		return nil
	}
	_, err := t.inspect(rename.AppendSample(nil, d.followedType()))
	d.ties = t.ties
	t.known = *d
	return err
}

// tieKey renames the fields of the change's key, in its columns and in its canonical form.
func (t *fieldTier) tieKey() error {
	c := &t.change
	if found, err := t.inspect(c.fields); found == rename.Fits || err != nil {
		return err
	}
	fields, err := t.tie(c.fields, &t.keyFields, t.options.KeepLastRepeated)
	if err != nil {
		return fmt.Errorf("the key: %w", err)
	}
	if canonical.HasMembers(c.key, c.fields) {
		t.key = appendTiedKey(t.key[:0], c.key, c.fields, t.ties, &t.scratch)
		c.key = t.key
	}
	c.fields = fields
	return nil
}

// tieEventKey is tieKey for a key that was taken out of its envelope after the other fields were renamed.
func tieEventKey(w *workspace) error {
	if w.ties == nil || w.ties.Inspect(w.change.fields) == rename.Fits {
		return nil
	}
	return (&fieldTier{workspace: w}).tieKey()
}

// appendTiedKey appends the canonical form of the struct v, which is key, with its source names. It keeps the text
// of the values, since a format may write one in its key in another way than in its column.
func appendTiedKey(dst, key []byte, v column.Value, ties *rename.Matcher, scratch *plan.Scratch) []byte {
	members := make([]canonical.Member, 0, 8) // keys are small, so this stays on the stack
	for m := range canonical.Members(key) {
		name := m.FieldName()
		source, inner := ties.Within(name)
		if field := v.Field(string(name)); inner.Inspect(field) != rename.Fits {
			m.Value = tiedKeyPart(m.Value, field, inner, scratch)
		}
		if !bytes.Equal(source, name) {
			quoted := column.AppendQuoted(nil, source)
			m.Name = quoted[1 : len(quoted)-1]
		}
		earlier := slices.IndexFunc(members, func(other canonical.Member) bool { return bytes.Equal(other.Name, m.Name) })
		if earlier < 0 {
			members = append(members, m)
		} else if string(m.Value) != "null" {
			members[earlier] = m
		}
	}
	slices.SortFunc(members, func(a, b canonical.Member) int { return bytes.Compare(a.FieldName(), b.FieldName()) })
	return canonical.AppendObject(dst, members)
}

func tiedKeyPart(text []byte, v column.Value, ties *rename.Matcher, scratch *plan.Scratch) []byte {
	if v[0].Kind == schema.Struct && bytes.HasPrefix(text, []byte("{")) {
		return appendTiedKey(nil, text, v, ties, scratch)
	}
	tied, _ := ties.Append(nil, v, true) // With keepsLast it cannot fail.
	text, _ = canonical.AppendExact(nil, tied, scratch)
	return text
}
