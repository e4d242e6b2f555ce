package decode

import (
	"bytes"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/canonical"
	"github.com/frazil-io/frazil/internal/decode/debezium"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/serde"
	"github.com/frazil-io/frazil/internal/schema"
)

// The bounds of Sources.KeyTwins, which every commit repeats.
const (
	maxTwins     = 16
	maxTwinBytes = 2 << 10
)

const warnUnknownOldKey = "an update may have changed its row's key, but the record's key is not spelled like " +
	"the row's columns, so the old key could not be worked out and its row may be left behind. " +
	"Name the key's columns in key, and run `frazil rebuild`"

// oldKeyFinder works out which record key a row had before an update.
//
// A part of the key usually has the name of its column. If it has another name, or none, the table learns its
// twins: the columns that have held the same value as that part in every event so far. A part without a twin, such
// as the field that Debezium's topic router adds, is taken to be the same before and after.
type oldKeyFinder struct {
	*workspace
	values  *serde.ValueReader
	encoder keyPartEncoder

	members []canonical.Member
	// columns names the row's key columns.
	columns []string
	// changed is the struct of the key's fields that the update changed, with their old values.
	changed column.Value
	text    []byte
}

// find splits an update that changes the record's key. It learns the key's twins from every upsert.
func (f *oldKeyFinder) find() {
	c := &f.change
	if c.key == nil || c.op != schema.Upsert || c.row == nil || c.event.Mongo || c.event.Flat {
		return
	}
	hasOldRow := c.event.Op == envelope.Update && c.event.Before != nil
	if f.obviouslyKeepsKey(hasOldRow) {
		return
	}
	f.members = append(f.members[:0], canonical.Member{Value: c.key})
	if canonical.HasMembers(c.key, c.fields) {
		f.members = slices.AppendSeq(f.members[:0], canonical.Members(c.key))
	}
	changes := false
	for i := range f.members {
		m := &f.members[i]
		if is := c.sameNamedColumn(m); is != nil {
			changes = changes || hasOldRow && f.oldValue(is) != nil
			continue
		}
		for name := range strings.FieldsFuncSeq(f.learnTwins(m), isTab) {
			changes = changes || hasOldRow && f.oldValue(c.row.Field(name)) != nil
		}
	}
	if changes {
		f.splitByOldKey()
	}
}

// obviouslyKeepsKey is the fast path for most events. It reports whether each field of the key is the router's, or is
// named like a column that the event does not change.
func (f *oldKeyFinder) obviouslyKeepsKey(hasOldRow bool) bool {
	c := &f.change
	if !canonical.HasMembers(c.key, c.fields) {
		return false
	}
	for i := 1; i < len(c.fields); i += 1 + int(c.fields[i].Inner) {
		name := c.fields[i].Name
		is := c.row.Field(string(name))
		if is == nil && !slices.Contains(debezium.RouterFields, string(name)) || hasOldRow && f.oldValue(is) != nil {
			return false
		}
	}
	return true
}

// oldValue returns what a column held before an update, or nil if that is the same or not known. is holds the
// column's new value, and may be nil.
func (f *oldKeyFinder) oldValue(is column.Value) column.Value {
	if is == nil {
		return nil
	}
	e := &f.change.event
	was := e.Before.Field(string(is[0].Name))
	switch {
	case was == nil, sameValue(was, is), f.placeholder.Is(was), f.placeholder.Is(is):
		return nil
	case was[0].Kind == schema.Null && e.OldRow == envelope.OldRowUnsure && !e.AlwaysHasOldRow():
		return nil
	default:
		return was
	}
}

// learnTwins returns the member's twins, without those that hold another value in the change's row.
func (f *oldKeyFinder) learnTwins(m *canonical.Member) string {
	c := &f.change
	stored := c.decoding.Sources.KeyTwins
	start, end, twins := twinsOf(stored, m)
	if start < 0 && (c.event.Partial || len(stored) > maxTwinBytes) {
		return ""
	}
	kept := f.text[:0]
	keepIfTwin := func(v column.Value) {
		if f.encoder.encodingOf(m, v) != noEncoding {
			kept = append(append(kept, '\t'), v[0].Name...)
		}
	}
	if start < 0 {
		start, end = len(stored), len(stored)
		for field := range c.row.Parts() {
			if !bytes.ContainsAny(field[0].Name, "\t\n") && bytes.Count(kept, []byte("\t")) < maxTwins {
				keepIfTwin(field)
			}
		}
	}
	for name := range strings.FieldsFuncSeq(twins, isTab) {
		if v := c.row.Field(name); v != nil {
			keepIfTwin(v)
		} else if c.event.Partial {
			kept = append(append(kept, '\t'), name...)
		}
	}
	f.text = kept
	if start < end && string(kept) == twins {
		return twins
	}
	if len(m.Name)+len(kept) <= maxTwinBytes {
		f.decoding.Edit().Sources.KeyTwins = stored[:start] + string(m.Name) + string(kept) + "\n" + stored[end:]
	}
	return string(kept)
}

// splitByOldKey splits an update that has changed a column of its key into a delete and an upsert.
func (f *oldKeyFinder) splitByOldKey() {
	c := &f.change
	f.columns = f.columns[:0]
	f.changed = append(f.changed[:0], column.Node{Kind: schema.Struct})
	written := f.rowsAsWritten()
	for i := range f.members {
		m := &f.members[i]
		columns := c.columnsOf(m)
		f.columns = append(f.columns, columns...)
		old, ok := f.oldMember(m, columns, written)
		if !ok {
			f.decoding.Warn(warnUnknownOldKey)
			return
		}
		if bytes.Equal(old, m.Value) {
			continue
		}
		m.Value = old
		if field := c.keyField(m, columns[0]); field != nil {
			name := field[0].Name
			f.changed = appendNamed(f.changed, name, f.hideLikeKey(name, c.event.Before.Field(columns[0])))
		}
	}
	f.changed.Close(0)
	oldKey := f.members[0].Value
	if canonical.HasMembers(c.key, c.fields) {
		oldKey = canonical.AppendObject(nil, f.members)
	}
	if !bytes.Equal(oldKey, c.key) {
		f.splitMove(oldKey, withFields(nil, c.fields, f.changed), f.columns)
	}
}

// rowsAsWritten returns the rows of an update in Connect JSON without their schema, which is how a key in
// that format is compared. For any other record they are nil.
func (f *oldKeyFinder) rowsAsWritten() rowPair {
	payload := f.values.ConnectPayload()
	if payload == nil {
		return rowPair{}
	}
	event, err := json.Append(nil, payload, &f.scratch)
	if err != nil {
		return rowPair{}
	}
	return rowPair{before: fieldOf("before", event), after: fieldOf("after", event)}
}

// hideLikeKey returns the old value of a key's field, hashed if hideKeyColumn hashes that field.
func (f *oldKeyFinder) hideLikeKey(name []byte, old column.Value) column.Value {
	isFormatted := f.options.KeyFormat != "" || f.options.KeyWindow != ""
	if f.masker == nil || !isFormatted || string(name) != serde.KeyColumn || f.isMasked(serde.KeyColumn) {
		return old
	}
	return column.Value{column.Text(f.masker.Hash(old.AppendText(nil)))}
}

// oldMember returns the value that a member had before the update. It reports false if no encoding turns a column
// into the member, or if the member's columns disagree.
func (f *oldKeyFinder) oldMember(m *canonical.Member, columns []string, written rowPair) (old []byte, ok bool) {
	c := &f.change
	old = m.Value
	for i, name := range columns {
		own := m.Value
		if f.oldValue(c.row.Field(name)) != nil {
			if own, ok = f.encoder.encodeOld(m, name, written); !ok {
				own, ok = f.encoder.encodeOld(m, name, rowPair{c.event.Before, c.row})
			}
			if !ok {
				return nil, false
			}
		}
		if i > 0 && !bytes.Equal(own, old) {
			return nil, false
		}
		old = own
	}
	return old, true
}

func isTab(c rune) bool { return c == '\t' }

// twinsOf finds the member's line in the stored twins. It returns the line's start and end, and the twins
// with a tab before each. start is -1 if there is no such line.
func twinsOf(stored string, m *canonical.Member) (start, end int, twins string) {
	for line := range strings.Lines(stored) {
		name := line[:strings.IndexAny(line, "\t\n")]
		if name == string(m.Name) {
			return start, start + len(line), line[len(name) : len(line)-1]
		}
		start += len(line)
	}
	return -1, -1, ""
}

// sameNamedColumn returns the column of the change's row that is named like the member, or nil.
func (c *change) sameNamedColumn(m *canonical.Member) column.Value {
	if m.Name == nil {
		return nil
	}
	return c.row.Field(string(m.FieldName()))
}

// columnsOf returns the names of the columns that hold the member's value.
func (c *change) columnsOf(m *canonical.Member) []string {
	if v := c.sameNamedColumn(m); v != nil {
		return []string{string(v[0].Name)}
	}
	_, _, twins := twinsOf(c.decoding.Sources.KeyTwins, m)
	return strings.FieldsFunc(twins, isTab)
}

// keyField returns the one of the change's key fields that the member stands for, or nil.
func (c *change) keyField(m *canonical.Member, columnName string) column.Value {
	switch {
	case len(c.fields) < 2:
		return nil
	case m.Name == nil:
		return c.fields.At(1)
	case c.fields.Field(string(m.FieldName())) != nil:
		return c.fields.Field(string(m.FieldName()))
	default:
		return c.fields.Field(columnName)
	}
}
