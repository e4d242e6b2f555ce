package table

import (
	"slices"

	"github.com/frazil-io/frazil/internal/status"
)

// DescribeIndexes adds to a status each entry of the setting index, and the key's index while the table has one.
func (r *Reader) DescribeIndexes(out *status.Table) {
	head := r.Head()
	catalog := r.values.catalogOf(head)
	names := slices.Clone(catalog.options.Index)
	for _, info := range catalog.infos {
		if info.IsKey {
			names = append(names, info.Name)
		}
	}
	for i, name := range names {
		described, e := status.Index{Name: name, State: status.IndexUnmatched}, catalog.find(name)
		if e != nil && e.index != nil {
			described.State, described.Bytes = e.index.describe(rowsToIndex{table: r, snapshot: head})
		}
		isUnused := e != nil && catalog.isOnDemand(e) && described.Bytes == 0
		if isUnused || slices.Contains(names[:i], name) {
			continue
		}
		out.Indexes = append(out.Indexes, described)
		if described.State == status.IndexLacksRoom {
			out.Warnings = append(out.Warnings, "the index "+name+" cannot be built, because the disk is nearly full")
		}
	}
}

func (x *keptIndex) describe(rows rowsToIndex) (state status.IndexState, bytes int64) {
	v := x.Hold()
	defer v.Release()
	for _, r := range v.Runs {
		bytes += r.Bytes
	}
	switch {
	case v.End() >= rows.snapshot.NextSeq || rows.areFew(v.End()) && x.config.Limits.HasRoom():
		return status.IndexReady, bytes
	case x.lacksRoom.Load():
		return status.IndexLacksRoom, bytes
	default:
		return status.IndexBuilding, bytes
	}
}
