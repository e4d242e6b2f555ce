package ingest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// maxTextFields bounds a list that every commit repeats.
const maxTextFields = 16

// recordID is a record's place in its topic.
type recordID struct {
	partition int32
	offset    int64
}

// typeChange is a part of a column that changes its type, and the id that the column had.
type typeChange struct {
	schema.Conflict
	columnID int
}

// appendBatch gives a batch to the writer. If it changes a column's type, which
// only its first record can do, that is logged, and a change to text is a warning.
func (f *follower) appendBatch(ctx context.Context, result decode.Result, first *column.Record) error {
	w := f.writer
	next := result.Batch.Schema
	if next.Reads(w.Schema()) {
		return w.Append(ctx, result.Batch, result.State.Decoding)
	}
	culprit := recordID{first.Partition, first.Offset}
	if result.Batch.Convert != nil {
		return f.appendRewriting(ctx, result, culprit, "renames a field to a name in mask or columns", "")
	}
	var changes []typeChange
	for i, have := range w.Schema().Fields {
		for _, c := range conflicts(have.Type, next.Fields[i].Type, have.Source, len(f.settings.Mask) == 0) {
			changes = append(changes, typeChange{c, have.ID})
		}
	}
	if len(changes) == 0 {
		return f.appendRewriting(ctx, result, culprit, "adds a record type, or changes how a column is stored", "")
	}

	for _, c := range changes {
		if f.warnedOf == nil || *f.warnedOf != culprit {
			f.log.Warn("a record changes a column's type, so the table is rewritten", "field", c.Path,
				"from", c.Have.Kind.String(), "to", c.Want.Kind.String(), "partition", culprit.partition, "offset", culprit.offset)
		}
		// This is stored before the rewrite, so that no crash comes between them.
		if c.Want.Kind == schema.String {
			fields := slices.DeleteFunc(w.Progress.TextFields, func(t table.TextField) bool { return t.Path == c.Path })
			fields = append(fields, table.TextField{
				Path: c.Path, Was: c.Have.Kind.String(), Partition: culprit.partition, Offset: culprit.offset, OldColumnID: c.columnID,
			})
			w.Progress.TextFields = fields[max(len(fields)-maxTextFields, 0):]
		}
	}
	f.warnedOf = &culprit

	c := changes[0]
	deed := fmt.Sprintf("turns field %.200q from %s into %s", c.Path, c.Have.Kind, c.Want.Kind)
	return f.appendRewriting(ctx, result, culprit, deed, ", or set on_type_conflict: reject to reject that record")
}

// appendRewriting gives the writer a batch that makes it rewrite the table, and lets the status say why.
func (f *follower) appendRewriting(
	ctx context.Context, result decode.Result, culprit recordID, deed, otherWayOut string,
) error {
	why := fmt.Sprintf("the record at offset %d of partition %d %s", culprit.offset, culprit.partition, deed)
	f.note(func(s *standing) { s.rewriting = why })
	defer f.note(func(s *standing) { s.rewriting = "" })
	err := f.writer.Append(ctx, result.Batch, result.State.Decoding)
	if _, noRoom := errors.AsType[*table.NoRoomError](err); noRoom {
		return faultf(status.DiskFull, "%s, and there is no room to rewrite the table: %v. "+
			"Make room, and it goes on by itself%s", why, err, otherWayOut)
	}
	return err
}

// conflicts returns every part of have that want changes in a way that needs a
// rewrite. Without innerNames, as in a masked table, no path is longer than the one given.
func conflicts(have, want schema.Type, path string, innerNames bool) (changes []schema.Conflict) {
	if !have.Kind.Nested() || !want.Extends(have) {
		if schema.FindConflict(have, want) != nil {
			return []schema.Conflict{{Path: path, Have: have, Want: want}}
		}
		return nil
	}
	for i, field := range have.Fields {
		inner := path
		if have.Kind == schema.Struct && innerNames {
			inner = schema.JoinPath(path, field.Source)
		}
		changes = append(changes, conflicts(field.Type, want.Fields[i].Type, inner, innerNames)...)
	}
	return changes
}

// textWarnings describes the fields that a record turned into text, unless the settings now say that they are text.
func (f *follower) textWarnings(head *table.Snapshot) (warnings []string) {
	for _, t := range head.Progress.TextFields {
		rewritten := !slices.ContainsFunc(head.Schema.Fields, func(f schema.Field) bool { return f.ID == t.OldColumnID })
		if _, pinned := f.settings.Columns[t.Path]; pinned || !rewritten {
			continue
		}
		warnings = append(warnings, fmt.Sprintf("field %.200q turned from %s into text at offset %d of partition %d. "+
			"If text is right, say so with columns: {%.200[1]q: string}. If not, set on_type_conflict: reject, and run `frazil rebuild %[5]s`",
			t.Path, t.Was, t.Offset, t.Partition, f.name))
	}
	return warnings
}
