package decode

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/canonical"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// recordKeyColumn holds a key without fields, as _kafka_key would, once the source adds fields to it.
var recordKeyColumn = []byte("_record_key")

var errKeyHasSourceField = errors.New("the key has this field already, so the source cannot add it: " +
	"remove it from key_source or key")

const (
	warnKeySourceUnused = "key_source has no effect, because the table keeps every row"
	warnLoneTombstone   = "a tombstone came without a delete event. It does not say which source table it is " +
		"about, so under key_source it deletes nothing. Have the producer send delete events; for a transform that " +
		"flattens them, set delete.tombstone.handling.mode to rewrite"
	warnCompactedSources = "key_source keeps rows apart that Kafka compacts as one key, so a new or rebuilt table " +
		"may lack some. Stop compacting the topic, or have the producer put the source table in the record's key"
)

// keyQualifier adds the source table, or the fields that key_source names, to a change's key.
type keyQualifier struct {
	*workspace
	origins *originTracker
	// source is the struct of the fields to add, and added is its canonical form.
	source, converted column.Value
	added             []byte
	// own is the canonical key before that, as an object. key and fields are the result.
	own, key []byte
	fields   column.Value
	members  []canonical.Member
}

// addSourceToKey turns a key that identifies a row within its source table into one that identifies it among the
// rows of all source tables.
func (q *keyQualifier) addSourceToKey() error {
	c := &q.change
	switch {
	case c.decoding.Mode == schema.Append && len(q.keySource) > 0:
		q.decoding.Warn(warnKeySourceUnused)
		return nil
	case c.key == nil || len(q.keySource) == 0 && len(q.origins.origin) == 0:
		return nil
	case c.tombstone && c.event.Source == nil:
		q.logTombstoneOnly()
		return nil
	}
	if err := q.pickKeySource(); err != nil {
		return err
	}
	q.recordDerivedKeys()
	if c.event.Op == envelope.Delete && !c.decoding.Events.Deletes {
		q.decoding.Edit().Events.Deletes = true
	}
	sharesKeys := len(q.keySource) > 0 && c.decoding.Sources.Several && c.row != nil && !c.hasRouterField()
	if sharesKeys && q.options.Compacted {
		q.decoding.Warn(warnCompactedSources)
	}

	if c.leavesKey() {
		m := c.move
		if err := q.qualifyKey(m.newKey, m.newFields); err != nil {
			return err
		}
		m.newKey = q.scratch.Keep(append(q.scratch.Bytes, q.key...))
	}
	if err := q.qualifyKey(c.key, c.fields); err != nil {
		return err
	}
	c.key, c.fields = q.key, q.fields
	return q.scratch.Hold(textBytes * keyCopies * len(q.added))
}

// qualifyKey sets q.key and q.fields to a canonical key and its fields, with the source added.
func (q *keyQualifier) qualifyKey(key []byte, fields column.Value) error {
	q.own = append(q.own[:0], key...)
	q.fields = append(q.fields[:0], column.Node{Kind: schema.Struct})
	switch {
	case canonical.HasMembers(key, fields):
		q.fields = append(q.fields, fields[1:]...)
	case fields != nil:
		q.own, _ = canonical.Append(q.own[:0], fields, &q.scratch) // The key's fields have distinct names.
		q.fields = append(q.fields, fields[1:]...)
	default:
		q.fields = append(q.fields, column.Node{Kind: schema.String, Name: recordKeyColumn, Bytes: key})
		q.fields.Close(0)
		q.own, _ = canonical.Append(q.own[:0], q.fields, &q.scratch)
		if q.masker != nil {
			q.fields[1].Bytes = q.masker.Hash(key)
		}
	}
	q.fields = append(q.fields, q.source[1:]...)
	q.fields.Close(0)
	return q.joinKeys()
}

// logTombstoneOnly makes a tombstone delete nothing, and only appear in the log. The delete event before it has
// done its work, and log compaction removes that event together with the row's earlier ones.
func (q *keyQualifier) logTombstoneOnly() {
	c := &q.change
	c.key = nil
	if c.decoding.HoldsEvents() && !c.decoding.Events.Deletes && !q.options.Compacted {
		q.decoding.Warn(warnLoneTombstone)
	}
}

// pickKeySource finds the fields to add: those that key_source names, or else the change's origin.
func (q *keyQualifier) pickKeySource() (err error) {
	c := &q.change
	q.source = append(q.source[:0], column.Node{Kind: schema.Struct})
	if len(q.keySource) == 0 {
		q.source = append(q.source, originNode(q.origins.origin))
	}
	for i := range q.keySource {
		f := &q.keySource[i]
		v := c.sourceValue(f)
		if v == nil || v[0].Kind == schema.Null {
			return fmt.Errorf("key_source names %q, but the record has no such field in its source, "+
				"or is not a change event", f.name)
		}
		q.source = appendNamed(q.source, f.column, v)
	}
	q.source.Close(0)
	if q.overrides != nil {
		q.converted, err = q.overrides.Apply(q.converted[:0], q.source, q.overrideContext(c.declared.plan))
		q.source, q.converted = q.converted, q.source
	}
	return err
}

// joinKeys makes key the object with the members of own and the fields of source.
func (q *keyQualifier) joinKeys() error {
	var ok bool
	if q.added, ok = canonical.Append(q.added[:0], q.source, &q.scratch); !ok {
		return column.ErrRepeatedField
	}
	q.members = slices.AppendSeq(slices.AppendSeq(q.members[:0], canonical.Members(q.own)), canonical.Members(q.added))
	slices.SortFunc(q.members, func(a, b canonical.Member) int { return bytes.Compare(a.Name, b.Name) })
	for i := 1; i < len(q.members); i++ {
		if name := q.members[i].Name; bytes.Equal(name, q.members[i-1].Name) {
			return plan.In(name, errKeyHasSourceField)
		}
	}
	q.key = canonical.AppendObject(q.key[:0], q.members)
	return nil
}
