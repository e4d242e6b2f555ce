package decode

import (
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/decode/lineage"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// renaming is a lineage.Reading, ready for use on each row.
type renaming struct {
	lineage.Reading
	err error
	// typeField is the row's field in the type column, if it has one.
	typeField column.Value
	// branch names the one branch of a union that this applies to, if the table has no column for each branch.
	branch string
}

// renamingQuery is all that a renaming depends on, in a form that is quick to compare.
type renamingQuery struct {
	lineage      *schema.Lineage
	plan         *plan.Plan
	path, branch string
	key, event   bool
	hasRows      bool
}

// lastRenaming is the renaming that was used last. That is nil for a row whose schema says nothing of its fields.
type lastRenaming struct {
	renamingQuery
	renaming *renaming
}

// fieldRenamer gives each field of a change the name that the table knows it by. A record names a field as its own
// schema does, and a table by the field's source name: the first that it had. The renaming is worked out once for
// each schema and lineage. The names of the setting rename follow, with or without a schema: see fieldTier.
type fieldRenamer struct {
	*workspace
	keys *keyReader

	key, value                                 lastRenaming
	row, before, eventKey, keyFields, identity column.Value
	tier                                       fieldTier
}

// rename renames the change's fields, and resolves the workspace's settings to the same names.
func (r *fieldRenamer) rename(c *change) error {
	if p := r.keys.Plan; p != nil && p.Outline != nil && c.key != nil {
		if err := r.renameKey(c); err != nil {
			return err
		}
	}
	if (c.declared.plan != nil || c.lineage != nil) && !c.tombstone && !r.awaitsWrapping() {
		if err := r.renameValue(c); err != nil {
			return err
		}
	}
	if c.lineage != r.settingsLineage {
		if err := r.useSettings(c.lineage); err != nil {
			return err
		}
	}
	if r.ties == nil {
		return nil
	}
	r.tier.workspace = r.workspace
	return r.tier.tieChange()
}

func (r *fieldRenamer) renameKey(c *change) error {
	key := r.keys.Decoded
	q := renamingQuery{plan: r.keys.Plan, key: true}
	if q.plan.Outline.Union {
		if key[0].Kind != schema.Struct || r.options.KeyWindow != "" {
			return nil
		}
		q.branch = branchOf(key)
	}
	how, err := r.lookUp(&r.key, q)
	if how == nil || err != nil || how.Columns == nil && how.Identity == nil {
		return err
	}
	if err := r.scratch.Hold(2 * len(key) * copyBytes); err != nil {
		return err
	}
	r.keyFields, r.identity = how.Columns.Append(r.keyFields[:0], key), how.Identity.Append(r.identity[:0], key)
	c.fields = nil
	if !r.keys.set(r.identity, r.keyFields) {
		c.key = nil
		return column.ErrRepeatedField
	}
	return nil
}

func (r *fieldRenamer) renameValue(c *change) error {
	q := renamingQuery{plan: c.declared.plan, path: c.declared.path}
	q.event = c.event.Op != envelope.None
	q.hasRows = c.decoding.Format != ""
	if q.plan != nil && q.plan.Outline != nil && q.plan.Outline.Union && !q.event {
		q.branch = branchOf(c.row)
	}
	how, err := r.lookUp(&r.value, q)
	if how == nil || err != nil || how.Columns == nil && how.typeField == nil {
		return err
	}
	if !q.event && r.explode == "" && c.declared.wrapped == (q.plan.Outline.Kind == schema.Struct) {
		return nil // A JSON Schema is not enforced, and this value is not what it declares.
	}
	// A value at most doubles, if each of its parts moves into a branch.
	if err := r.scratch.Hold(2 * (len(c.row) + len(c.event.Before)) * copyBytes); err != nil {
		return err
	}
	c.declared.renaming, c.declared.wrapped = how, how.Wrapped
	if c.row != nil {
		r.row = append(how.Columns.Append(r.row[:0], c.row), how.typeField...)
		r.row.Close(0)
		c.row = r.row
	}
	if c.event.After != nil && c.row != nil {
		c.event.After = c.row
	}
	if c.event.Before != nil {
		r.before = how.Columns.Append(r.before[:0], c.event.Before)
		c.event.Before = r.before
	}
	if c.event.Key != nil {
		r.eventKey = how.Columns.Append(r.eventKey[:0], c.event.Key)
		c.event.Key = r.eventKey
	}
	return nil
}

// branchOf returns the name of the one field that a union's struct has.
func branchOf(union column.Value) string {
	if len(union) < 2 {
		return ""
	}
	return string(union[1].Name)
}

// lookUp returns the renaming of the change's row or key, which may be nil, and gives the change the lineage that
// results from it. last is likely to apply again.
func (r *fieldRenamer) lookUp(last *lastRenaming, q renamingQuery) (*renaming, error) {
	q.lineage = r.change.lineage
	if q != last.renamingQuery {
		*last = lastRenaming{q, r.findRenaming(q)}
	}
	how := last.renaming
	if how == nil {
		return nil, nil
	}
	if how.err == nil {
		r.change.lineage = how.Lineage
	}
	return how, how.err
}

func (r *fieldRenamer) findRenaming(q renamingQuery) *renaming {
	d, from := r.declarationOf(q), q.lineage
	if d.Outline == nil && (q.key || from == nil || len(from.RecordTypes) == 0) {
		return nil
	}
	if from == nil && r.change.decoding.HasLegacyRules() {
		from = lineage.Frozen(r.stored.Type(), r.Decoder.options.Mask)
	}
	return r.lineages.renaming(from, d, func() *renaming {
		learned, err := lineage.Learn(from, d, r.lineageSettings(from))
		how := &renaming{Reading: learned, err: err}
		if learned.RecordType != "" {
			name := []byte(learned.Lineage.TypeColumn)
			how.typeField = column.Value{{Name: name, Kind: schema.String, Bytes: []byte(learned.RecordType)}}
		}
		if err == nil && learned.Lineage.Value == schema.Plain {
			how.branch = d.Branch
		}
		return how
	})
}

// declarationOf returns what the plan declares of the row or the key. The result has no outline if the plan
// declares nothing.
func (r *fieldRenamer) declarationOf(q renamingQuery) lineage.Declaration {
	if q.plan == nil || q.plan.Outline == nil {
		return lineage.Declaration{}
	}
	record := q.plan.Outline
	row := record
	if r.explode != "" && !q.event {
		q.path = "" // The row has the record's own fields too.
	}
	for name := range strings.FieldsFuncSeq(q.path, func(c rune) bool { return c == '.' }) {
		if row = row.Field(name); row == nil {
			return lineage.Declaration{}
		}
	}
	isRow := row.Kind == schema.Struct && !row.Union
	if row.Kind == schema.Null || q.event && !isRow || row.Union && row.Field(q.branch) == nil {
		return lineage.Declaration{}
	}
	d := lineage.Declaration{
		Outline: row, Record: record, Branch: q.branch, Version: q.plan.Version, Key: q.key, Event: q.event,
		HasRows: q.hasRows,
	}
	if !q.key && !q.event {
		d.Explode = r.explode
	}
	return d
}
