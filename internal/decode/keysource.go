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
	warnLoneTombstone   = "a tombstone came without a delete event. It does not say which source table it is about, " +
		"so under key_source it deletes nothing. Have the producer send delete events; for a transform that " +
		"flattens them, set delete.tombstone.handling.mode to rewrite"
	warnCompactedSources = "key_source keeps rows apart that Kafka compacts as one key, so a new or rebuilt table " +
		"may lack some. Stop compacting the topic, or have the producer put the source table in the record's key"
)

// keyQualifier holds the buffers that a reader adds the source to keys with.
type keyQualifier struct {
	// source is the struct of the fields to add.
	source, pinned, fields column.Value
	members                []canonical.Member
	own, added, key        []byte
}

// addSourceToKey makes the change's key, which identifies its row within its source table, one that
// identifies it among those of all source tables.
func (r *reader) addSourceToKey() error {
	c, q := &r.change, &r.sources.qualifier
	switch {
	case c.choice.Mode == schema.Append && len(r.keySource) > 0:
		r.choice.Warn(warnKeySourceUnused)
		return nil
	case c.key == nil || len(r.keySource) == 0 && len(r.sources.origin) == 0:
		return nil
	case c.tombstone && c.event.Source == nil:
		r.passOverTombstone()
		return nil
	}
	if err := r.pickKeySource(); err != nil {
		return err
	}
	r.noteDerivedKeys()
	if c.event.Op == envelope.Delete && !c.choice.Events.Deletes {
		r.choice.Edit().Events.Deletes = true
	}
	sharesKeys := len(r.keySource) > 0 && c.choice.Sources.Several && c.row != nil && !c.hasRouterField()
	if sharesKeys && r.options.Compacted {
		r.choice.Warn(warnCompactedSources)
	}

	if m := c.move; c.leavesKey() {
		if err := r.qualifyKey(m.newKey, m.newFields); err != nil {
			return err
		}
		m.newKey = r.scratch.Keep(append(r.scratch.Bytes, q.key...))
	}
	if err := r.qualifyKey(c.key, c.fields); err != nil {
		return err
	}
	c.key, c.fields = q.key, q.fields
	return r.scratch.Hold(textBytes * keyCopies * len(q.added))
}

// qualifyKey puts in the qualifier's key and fields what a canonical key and its fields become with its source.
func (r *reader) qualifyKey(key []byte, fields column.Value) error {
	q := &r.sources.qualifier
	q.own = append(q.own[:0], key...)
	q.fields = append(q.fields[:0], column.Node{Kind: schema.Struct})
	switch {
	case canonical.HasMembers(key, fields):
		q.fields = append(q.fields, fields[1:]...)
	case fields != nil:
		q.own, _ = canonical.Append(q.own[:0], fields, &r.scratch) // The key's fields have distinct names.
		q.fields = append(q.fields, fields[1:]...)
	default:
		q.fields = append(q.fields, column.Node{Kind: schema.String, Name: recordKeyColumn, Bytes: key})
		q.fields.Close(0)
		q.own, _ = canonical.Append(q.own[:0], q.fields, &r.scratch)
		if r.masker != nil {
			q.fields[1].Bytes = r.masker.Hash(key)
		}
	}
	q.fields = append(q.fields, q.source[1:]...)
	q.fields.Close(0)
	return q.joinKeys(&r.scratch)
}

// passOverTombstone makes a tombstone a row of the log alone. The delete event before it has done its work.
// Compaction removes that event together with the row's earlier ones.
func (r *reader) passOverTombstone() {
	c := &r.change
	c.key = nil
	if c.choice.HoldsEvents() && !c.choice.Events.Deletes && !r.options.Compacted {
		r.choice.Warn(warnLoneTombstone)
	}
}

// pickKeySource finds the fields to add: those that key_source names, or else the change's origin.
func (r *reader) pickKeySource() (err error) {
	c, q := &r.change, &r.sources.qualifier
	q.source = append(q.source[:0], column.Node{Kind: schema.Struct})
	if len(r.keySource) == 0 {
		q.source = append(q.source, originNode(r.sources.origin))
	}
	for i := range r.keySource {
		f := &r.keySource[i]
		v := c.sourceValue(f)
		if v == nil || v[0].Kind == schema.Null {
			return fmt.Errorf("key_source names %q, but the record has no such field in its source, "+
				"or is not a change event", f.name)
		}
		q.source = appendNamed(q.source, f.column, v)
	}
	q.source.Close(0)
	if r.pins != nil {
		q.pinned, err = r.pins.Apply(q.pinned[:0], q.source, r.pinContext(c.declared.plan))
		q.source, q.pinned = q.pinned, q.source
	}
	return err
}

// joinKeys makes key the object with the members of own and the fields of source.
func (q *keyQualifier) joinKeys(scratch *plan.Scratch) error {
	var ok bool
	if q.added, ok = canonical.Append(q.added[:0], q.source, scratch); !ok {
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
