package table

import (
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/status"
)

// DescribeIndexes adds to a status each entry of the setting index, and any other index that is in use.
func (r *Reader) DescribeIndexes(out *status.Table) {
	head := r.Head()
	catalog := r.values.catalogOf(head)
	names := slices.Clone(catalog.options.Index)
	for _, info := range catalog.infos {
		if !slices.Contains(names, info.Name) {
			names = append(names, info.Name)
		}
	}
	for i, name := range names {
		described, e := status.Index{Name: name, State: status.IndexUnmatched}, catalog.find(name)
		var warnings []string
		if e != nil && e.index != nil {
			warnings = e.index.describe(&described, rowsToIndex{table: r, snapshot: head})
		}
		isUnused := e != nil && catalog.isOnDemand(e) && described.Bytes == 0
		if isUnused || slices.Contains(names[:i], name) {
			continue
		}
		out.Indexes = append(out.Indexes, described)
		out.Warnings = append(out.Warnings, warnings...)
	}
}

// manyDoubtfulRows is the number above which the status warns of them.
const manyDoubtfulRows = 1000

// describe sets an index's state and size.
func (x *keptIndex) describe(out *status.Index, rows rowsToIndex) (warnings []string) {
	v := x.Hold()
	defer v.Release()
	var doubtful int64
	for _, r := range v.Runs {
		out.Bytes += r.Bytes
		doubtful += r.Doubtful
	}
	if doubtful > manyDoubtfulRows {
		warnings = append(warnings, fmt.Sprintf("the index %s is slow, because every search must read %d rows that it "+
			"cannot hold: they have a huge list, text that is not JSON, or an object, an array or an unusual number there",
			out.Name, doubtful))
	}
	switch {
	case v.End() >= rows.snapshot.NextSeq || rows.areFew(v.End()) && x.config.Limits.HasRoom():
		out.State = status.IndexReady
	case x.lacksRoom.Load():
		out.State = status.IndexLacksRoom
		warnings = append(warnings, "the index "+out.Name+" cannot be built, because the disk is nearly full")
	default:
		out.State = status.IndexBuilding
	}
	return warnings
}
