package decode

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/canonical"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/schema"
)

var errNoKeyValue = errors.New("key names it, but the record has no value for it")

// keyColumnPicker makes a change's key from the columns that the setting key names.
type keyColumnPicker struct {
	*workspace
	keys *keyReader
	// picked is the struct of those columns, and columns the same with type overrides applied.
	picked, columns column.Value
	// oldKey is the canonical key that an update's old row gives, or empty. oldColumns has its fields.
	oldKey     []byte
	oldColumns column.Value
	text       []byte
}

// keyByColumns replaces the change's key, and splits an update that changes that key.
func (p *keyColumnPicker) keyByColumns() error {
	c := &p.change
	if c.event.Op != envelope.None || c.tombstone && c.decoding.HoldsEvents() {
		c.relation = p.relateKeys()
		if c.relation.outside || p.options.accumulates() {
			c.old = inspectOldRow(p.workspace)
		}
	}
	err := p.replaceKey()
	if c.relation.outside && p.checksChanges() {
		err = placementChecker{p.workspace, p.oldKey}.check(err)
	}
	if err == nil && c.row != nil && len(p.oldKey) > 0 && !bytes.Equal(p.oldKey, c.key) {
		p.splitMove(p.oldKey, withFields(nil, c.fields, p.oldColumns), p.options.Key)
	}
	return err
}

func (p *keyColumnPicker) replaceKey() error {
	c := &p.change
	row := c.row
	if c.op == schema.Delete {
		row = c.event.Before
	}
	p.oldKey = p.oldKey[:0]
	if c.event.Op == envelope.Update && c.hasWholeOldRow() && p.pickColumns(c.event.Before) == nil {
		p.oldKey, _ = canonical.Append(p.oldKey, p.columns, &p.scratch)
		p.oldColumns = append(p.oldColumns[:0], p.columns...)
	}
	switch err := p.pickColumns(row); {
	case err != nil && c.tombstone && c.decoding.HoldsEvents():
		c.key = nil // The event before it has deleted the row.
		return nil
	case err != nil && c.op == schema.Delete:
		return fmt.Errorf("a delete cannot be placed: %w", err)
	case err != nil:
		return err
	}
	others := c.fields
	if !p.keys.set(p.columns, p.columns) {
		c.key = nil
		return column.ErrRepeatedField
	}
	for i := 1; i < len(others); i += len(others.At(i)) {
		if !slices.Contains(p.options.Key, string(others[i].Name)) {
			p.columns = append(p.columns, others.At(i)...)
		}
	}
	p.columns.Close(0)
	c.fields = p.columns
	return nil
}

// pickColumns puts the columns that key names in p.columns. Those that the row lacks come from the record's key.
func (p *keyColumnPicker) pickColumns(row column.Value) (err error) {
	c := &p.change
	p.picked = append(p.picked[:0], column.Node{Kind: schema.Struct})
	for _, name := range p.options.Key {
		v := fieldOf(name, row, c.fields)
		if v == nil || c.event.Op != envelope.None && p.placeholder.Is(v) {
			return p.explainMissingKey(name, row)
		}
		p.picked = append(p.picked, v...)
	}
	p.picked.Close(0)
	if c.decoding.Imported.HasRows {
		if err := p.agreeWithImport(); err != nil {
			return err
		}
	}
	if p.overrides == nil {
		p.columns = append(p.columns[:0], p.picked...)
		return nil
	}
	p.columns, err = p.overrides.Apply(p.columns[:0], p.picked, p.overrideContext(c.declared.plan))
	return err
}

func missingKeyValue(name string, row column.Value) error {
	if other := nameInOtherCase(name, row); other != "" {
		return fmt.Errorf("%w. It has %q, and letter case counts", errNoKeyValue, other)
	}
	return errNoKeyValue
}

// nameInOtherCase returns the name of the row's field that differs from the name only in letter case, or "".
func nameInOtherCase(name string, row column.Value) string {
	for i := 1; i < len(row); i += len(row.At(i)) {
		if other := string(row[i].Name); other != name && strings.EqualFold(other, name) {
			return other
		}
	}
	return ""
}

// keyRelation is how the columns that key names relate to the key of one record.
type keyRelation struct {
	// outside is set if key names a column that the record's key lacks.
	outside bool
	// shared is set if several source rows may have the same values in those columns.
	shared bool
	// absent is set if the record has no key, and opaque if that has no fields.
	absent, opaque bool
}

// relateKeys compares the columns that key names with the record's own key, which the change must still have.
func (p *keyColumnPicker) relateKeys() keyRelation {
	c, names := &p.change, p.options.Key
	if c.fields == nil {
		same := p.matchesRecordKey()
		return keyRelation{outside: !same, shared: !same, absent: c.key == nil, opaque: true}
	}
	if len(names) == 1 && names[0] == string(mongoID) && c.event.Flat && fieldOf("id", c.fields) != nil {
		return keyRelation{} // Flattening a MongoDB event leaves its _id in the key as id.
	}
	var relation keyRelation
	for _, name := range names {
		relation.outside = relation.outside || fieldOf(name, c.fields) == nil
	}
	for field := range c.fields.Parts() {
		relation.shared = relation.shared || !slices.Contains(names, string(field[0].Name))
	}
	return relation
}

// matchesRecordKey reports whether key names one column, whose value is the record's whole key.
func (p *keyColumnPicker) matchesRecordKey() bool {
	c := &p.change
	v := fieldOf(p.options.Key[0], c.row, c.event.Before)
	if v == nil || c.key == nil || len(p.options.Key) > 1 {
		return false
	}
	p.text = v.AppendText(p.text[:0])
	if bytes.Equal(p.text, c.key) || bytes.Equal(p.text, bytes.Trim(c.key, `"`)) {
		return true
	}
	p.text, _ = canonical.Append(p.text[:0], v, &p.scratch)
	if bytes.Equal(p.text, c.key) {
		return true
	}
	if v[0].Kind != schema.Int && v[0].Kind != schema.Long {
		return false
	}
	// Kafka's serializers write an integer in 4 or 8 bytes.
	var long [8]byte
	binary.BigEndian.PutUint64(long[:], uint64(v[0].Int))
	return bytes.Equal(canonical.AppendOpaque(p.text[:0], long[:]), c.key) ||
		bytes.Equal(canonical.AppendOpaque(p.text[:0], long[4:]), c.key)
}
