package kafkafeed

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/feed"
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

// retypeLog keeps a record from being logged again each time that its rewrite is tried.
type retypeLog struct {
	last *recordID
}

// appendBatch gives a batch to the writer. Its first record, and no other, may change a column
// in a way that has the whole table rewritten. That is logged, and the status says why ingest waits.
func (in *ingest) appendBatch(ctx context.Context, result decode.Result, first *column.Record) error {
	if result.Batch.Schema.Reads(in.writer.Schema()) {
		return in.writer.Append(ctx, result.Batch, result.State.Decoding)
	}
	culprit := recordID{first.Partition, first.Offset}
	effect, otherWayOut := "adds a record type, or changes how a column is stored", ""
	if result.Batch.Convert != nil {
		effect = "renames a field to a name in mask or columns"
	} else if changes := in.typeChanges(result.Batch.Schema); len(changes) > 0 {
		in.recordTypeChanges(changes, culprit)
		c := changes[0]
		effect = fmt.Sprintf("turns field %.200q from %s into %s", c.Path, c.Have.Kind, c.Want.Kind)
		otherWayOut = ", or set on_type_conflict: reject to reject that record"
	}
	why := fmt.Sprintf("the record at offset %d of partition %d %s", culprit.offset, culprit.partition, effect)
	done := in.sink.Explain("the table is rewritten, because " + why)
	defer done()
	defer in.sink.ShowTask(nil)
	err := in.writer.Append(ctx, result.Batch, result.State.Decoding)
	if _, noRoom := errors.AsType[*table.NoRoomError](err); noRoom {
		return feed.Faultf(status.DiskFull, "%s, and there is no room to rewrite the table: %v. "+
			"Make room, and it goes on by itself%s", why, err, otherWayOut)
	}
	return err
}

// typeChanges returns the parts of the writer's columns that have another type in next.
func (in *ingest) typeChanges(next *schema.Schema) (changes []typeChange) {
	isMasked := len(in.settings.Decode.Mask) > 0
	for i, have := range in.writer.Schema().Fields {
		for _, c := range schema.FindConflicts(have.Type, next.Fields[i].Type) {
			if isMasked {
				c.Path = "" // An inner name may be the key of a map, and so a part of a record.
			}
			c.Path = schema.JoinPath(have.Source, c.Path)
			changes = append(changes, typeChange{c, have.ID})
		}
	}
	return changes
}

// recordTypeChanges logs the changes, and notes in the progress each field that becomes text.
// The progress is committed before the rewrite, so that no crash can lose the note.
func (in *ingest) recordTypeChanges(changes []typeChange, culprit recordID) {
	progress := &in.writer.Progress
	isLogged := in.retype.last != nil && *in.retype.last == culprit
	in.retype.last = &culprit
	for _, c := range changes {
		if !isLogged {
			in.log.Warn("a record changes a column's type, so the table is rewritten",
				"field", c.Path, "from", c.Have.Kind.String(), "to", c.Want.Kind.String(),
				"partition", culprit.partition, "offset", culprit.offset)
		}
		if c.Want.Kind != schema.String {
			continue
		}
		fields := slices.DeleteFunc(progress.TextFields, func(t table.TextField) bool { return t.Path == c.Path })
		fields = append(fields, table.TextField{
			Path: c.Path, Was: c.Have.Kind.String(), OldColumnID: c.columnID,
			Partition: culprit.partition, Offset: culprit.offset,
		})
		progress.TextFields = fields[max(len(fields)-maxTextFields, 0):]
	}
}

// textWarnings describes the fields that a record turned into text, unless the settings now say that they are text.
func (b *binding) textWarnings(head *table.Snapshot) (warnings []string) {
	for _, t := range head.Progress.TextFields {
		isOldColumn := func(f schema.Field) bool { return f.ID == t.OldColumnID }
		_, isOverridden := b.settings.Decode.Columns[t.Path]
		if isOverridden || slices.ContainsFunc(head.Schema.Fields, isOldColumn) { // or it is not rewritten yet
			continue
		}
		warnings = append(warnings, fmt.Sprintf("field %.200q turned from %s into text at offset %d of partition %d. "+
			"If text is right, say so with columns: {%.200[1]q: string}. If not, set its type there, "+
			"and run `frazil rebuild %[5]s --from stored`", t.Path, t.Was, t.Offset, t.Partition, b.table.Name()))
	}
	return warnings
}
