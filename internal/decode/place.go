package decode

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/schema"
)

var (
	errNullKey = errors.New("the key is null, but the table is keyed: " +
		"name the value's key columns in key, or set mode: append")
	errNoPrimaryKey = errors.New("an update or delete with a null key cannot be placed, since the source table has no primary key: " +
		"give it one, or name its unique columns in key")
)

// place settles which row of the table the change is to.
func (r *reader) place() error {
	c := &r.change
	keyed := c.choice.Mode == schema.Keyed
	if c.choice.IsEdited() {
		r.noteSourceSettings()
	}
	if c.event.Op == envelope.Truncate {
		c.truncate, c.key, c.fields = keyed, nil, nil // an append table only logs it
		return nil
	}
	if err := r.takeEventKey(); err != nil {
		return err
	}
	isEvent := c.event.Op != envelope.None
	if isEvent && c.row != nil && !c.choice.HasFirstRules() {
		if err := r.renameClashes(); err != nil {
			return err
		}
	}
	r.sources.origin = nil
	if keyed && c.event.Source != nil {
		r.noteOrigin()
	}
	if keyed && isEvent && len(r.options.Key) == 0 {
		r.findOldKey()
	}
	if err := r.pinKeyFields(); err != nil {
		return err
	}
	if err := r.settleKey(keyed); err != nil {
		return err
	}
	if len(r.keySource) > 0 || c.event.SharesTopic {
		return r.addSourceToKey()
	}
	return nil
}

// settleKey gives the change the key that identifies its row within its source table, if it needs one.
func (r *reader) settleKey(keyed bool) error {
	c := &r.change
	switch {
	case len(r.options.Key) > 0:
		return r.keyByColumns()
	case c.key != nil || !keyed:
		return nil
	case c.event.Op == envelope.Update, c.event.Op == envelope.Delete:
		return errNoPrimaryKey
	case !c.choice.HoldsEvents():
		return errNullKey
	default:
		return nil
	}
}

// noteDerivedKeys stores that the table's keys are not those that Kafka compacts the topic by.
func (r *reader) noteDerivedKeys() {
	if !r.change.choice.DerivedKeys {
		r.choice.Edit().DerivedKeys = true
	}
}

// pinKeyFields converts the key's fields. A delete goes without them sooner
// than leave its row in the table.
func (r *reader) pinKeyFields() (err error) {
	c, k := &r.change, &r.keys
	if r.pins == nil || c.fields == nil {
		return nil
	}
	k.pinned, err = r.pins.Apply(k.pinned[:0], c.fields, r.pinContext(k.Plan))
	switch {
	case err == nil:
		c.fields = k.pinned
	case c.op == schema.Delete:
		c.fields = nil
	default:
		return fmt.Errorf("the key: %w", err)
	}
	return nil
}

var errRepairedKey = errors.New("a key column may hold half a surrogate pair, which is stored as U+FFFD " +
	"and so could not be told from other keys: have the producer cut text between characters")

// hasRepairedKey reports whether the change's key was taken from text in which U+FFFD may stand for
// any half of a surrogate pair. A record's own key is read strictly, and so never is.
func (r *reader) hasRepairedKey() bool {
	c := &r.change
	return r.scratch.RepairedText && (len(r.options.Key) > 0 || c.choice.DerivedKeys) &&
		bytes.Contains(c.key, []byte(string(utf8.RuneError)))
}
