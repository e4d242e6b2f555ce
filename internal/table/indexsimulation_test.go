package table_test

import (
	"cmp"
	"errors"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
)

// searchIndexes asks each index of every leased snapshot and of the current one, before and after maintenance.
func (s *simulation) searchIndexes() error {
	for _, maintain := range []func() error{func() error { return nil }, s.maintain} {
		if err := maintain(); err != nil {
			return err
		}
		s.audit.noteCommits()
		s.indexFilesRead += len(s.table.IndexFiles())
		if err := s.searchEveryLease(); err != nil {
			return err
		}
	}
	return nil
}

func (s *simulation) searchEveryLease() error {
	head := s.table.LeaseHead()
	defer head.Release()
	for _, lease := range append([]*table.Lease{head}, s.leases...) {
		for _, info := range lease.Indexes() {
			faults := s.fs.Faults()
			err := s.searchIndex(lease, info)
			// With so little memory that a reader cannot add rows, an index may have to wait for maintenance.
			mayRefuse := s.fs.Faults() > faults || s.indexBytes < 1<<20 || errors.Is(err, table.ErrIndexNotBuilt) ||
				lease.Snapshot.LogStart != head.Snapshot.LogStart || lease.Snapshot.Schema.ID != head.Snapshot.Schema.ID
			if err != nil && (!errors.Is(err, table.ErrNoIndex) || !mayRefuse) {
				return err
			}
		}
	}
	return nil
}

// searchIndex compares a random query with a scan of the snapshot, which the auditor compares with the model.
func (s *simulation) searchIndex(lease *table.Lease, info table.IndexInfo) error {
	type entry struct {
		value column.Node
		seq   uint64
	}
	var all []entry
	for rows, err := range lease.Scan(s.Context(), lease.Snapshot.Lists[table.Live].Parts, nil) {
		if err != nil {
			return err
		}
		values, t := rows.Column(lease.Snapshot.Schema, info.Paths[0].Column)
		for i := 0; values != nil && i < rows.Len; i++ {
			for _, n := range column.AppendCell(nil, t, values, i).Clone() {
				if n.Kind != schema.Null && !n.Kind.Nested() {
					all = append(all, entry{n, uint64(rows.Seqs()[i])})
				}
			}
		}
	}
	slices.SortFunc(all, func(a, b entry) int { return cmp.Or(a.value.Compare(&b.value), cmp.Compare(a.seq, b.seq)) })

	q := table.IndexQuery{Index: info.Name, Ranges: make([]table.IndexRange, 1), Descending: s.random.IntN(2) == 0}
	if len(all) > 0 && s.random.IntN(2) == 0 {
		lower := all[s.random.IntN(len(all))].value
		q.Ranges[0].Lower = lower
		all = slices.DeleteFunc(all, func(e entry) bool { return e.value.Compare(&lower) < 0 })
	}
	if q.Descending {
		slices.Reverse(all)
	}
	found, err := lease.FindIndexed(s.Context(), q, nil)
	if err != nil {
		return err
	}
	s.indexAnswers++
	if !found.Exact || !slices.EqualFunc(found.Seqs, all, func(seq uint64, e entry) bool { return seq == e.seq }) {
		s.Fatalf("index %s at snapshot %d gives %+v, want %+v", info.Name, number(lease.Snapshot.ID), found, all)
	}
	return nil
}
