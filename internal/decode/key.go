package decode

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/decode/serde"
	"github.com/frazil-io/frazil/internal/schema"
)

var (
	errNullKey = errors.New("the key is null, but the table is keyed: " +
		"name the value's key columns in key, or set mode: append")
	errNoPrimaryKey = errors.New("an update or delete with a null key cannot be placed, " +
		"since the source table has no primary key: give it one, or name its unique columns in key")
)

var errRepairedKey = errors.New("a key column may hold half a surrogate pair, which is stored as U+FFFD " +
	"and so could not be told from other keys: have the producer cut text between characters")

// keyResolver decides which row of the table a change applies to. It starts from the record's key, and each of its
// steps may replace that.
type keyResolver struct {
	*workspace
	keys      *keyReader
	eventKeys eventKeyReader
	origins   originTracker
	oldKeys   oldKeyFinder
	columns   keyColumnPicker
	qualifier keyQualifier
	converted column.Value
}

func (r *keyResolver) connect(w *workspace, keys *keyReader, values *serde.ValueReader, events *eventReader) {
	r.workspace = w
	r.keys = keys
	r.eventKeys = eventKeyReader{workspace: w, keys: keys, events: events}
	r.origins.workspace = w
	r.oldKeys = oldKeyFinder{workspace: w, values: values}
	r.oldKeys.encoder = keyPartEncoder{change: &w.change, scratch: &w.scratch}
	r.columns = keyColumnPicker{workspace: w, keys: keys}
	r.qualifier = keyQualifier{workspace: w, origins: &r.origins}
}

// resolve gives the change its final key.
func (r *keyResolver) resolve() error {
	c := &r.change
	keyed := c.decoding.Mode == schema.Keyed
	if c.decoding.IsEdited() {
		r.recordSourceSettings()
	}
	if c.event.Op == envelope.Truncate {
		c.truncate = keyed // An append table only logs it.
		c.key, c.fields = nil, nil
		return nil
	}
	if err := r.eventKeys.take(); err != nil {
		return err
	}
	if err := tieEventKey(r.workspace); err != nil {
		return err
	}
	isEvent := c.event.Op != envelope.None
	if isEvent && c.row != nil && !c.decoding.HasLegacyRules() {
		if err := renameClashes(r.workspace); err != nil {
			return err
		}
	}
	r.origins.origin = nil
	if keyed && c.event.Source != nil {
		r.origins.recordOrigin()
	}
	if keyed && isEvent && len(r.options.Key) == 0 {
		r.oldKeys.find()
	}
	if c.isGiven && c.key != nil && r.record.Partition != column.ImportedPartition {
		return nil // Its record gave that key, which its stored columns may not: in a column of text, 7 has become "7".
	}
	if err := r.convertKeyFields(); err != nil {
		return err
	}
	if err := r.ensureKey(keyed); err != nil {
		return err
	}
	if c.isGiven && len(r.options.Key) == 0 {
		return nil // The row came with its whole key.
	}
	if len(r.keySource) > 0 || c.event.SharesTopic {
		return r.qualifier.addSourceToKey()
	}
	return nil
}

// recordSourceSettings stores key_source and source_columns, once a record has decided the table's mode.
func (r *keyResolver) recordSourceSettings() {
	was := r.decoding.DecodeSettings
	if was.Mode != schema.Undecided &&
		(was.Sources.Key != r.storedKeySource || was.Sources.Columns != r.storedSourceColumns) {
		next := &r.decoding.Edit().Sources
		next.Key, next.Columns = r.storedKeySource, r.storedSourceColumns
	}
}

// ensureKey gives the change the key that identifies its row within its source table, if it needs one.
func (r *keyResolver) ensureKey(keyed bool) error {
	c := &r.change
	switch {
	case len(r.options.Key) > 0:
		return r.columns.keyByColumns()
	case c.key != nil || !keyed:
		return nil
	case c.event.Op == envelope.Update, c.event.Op == envelope.Delete:
		return errNoPrimaryKey
	case !c.decoding.HoldsEvents():
		return errNullKey
	default:
		return nil
	}
}

// convertKeyFields applies the type overrides to the key's fields. If that fails for a delete, it goes on without those
// fields, since rejecting it would leave its row in the table.
func (r *keyResolver) convertKeyFields() (err error) {
	c := &r.change
	if r.overrides == nil || c.fields == nil {
		return nil
	}
	r.converted, err = r.overrides.Apply(r.converted[:0], c.fields, r.overrideContext(r.keys.Plan))
	switch {
	case err == nil:
		c.fields = r.converted
	case c.op == schema.Delete:
		c.fields = nil
	default:
		return fmt.Errorf("the key: %w", err)
	}
	return nil
}

// hasRepairedKey reports whether the change's key was taken from text in which U+FFFD may have replaced half of a
// surrogate pair. That never holds for a record's own key, which is read strictly.
func (r *keyResolver) hasRepairedKey() bool {
	c := &r.change
	return r.scratch.RepairedText && (len(r.options.Key) > 0 || c.decoding.DerivedKeys) &&
		bytes.Contains(c.key, []byte(string(utf8.RuneError)))
}
