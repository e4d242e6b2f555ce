package refresh

import (
	"context"
	"errors"
	"slices"

	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
	"github.com/frazil-io/frazil/internal/view/plan"
)

// selector finds the rows of a plan's selections for one refresh, and hands them to DuckDB.
// It may always give more of a use's rows than those that match, and does where that is quicker.
type selector struct {
	ctx       context.Context
	plan      *plan.Plan
	uses      []useState
	relations query.Relations
	matches   map[*plan.Selection]*match
	// printed has the SQL of the rows that have been handed over.
	printed map[selectionState]string
	// freeBytes is for the rows that are yet to be read, and freeValueBytes for the values of searches.
	freeBytes, freeValueBytes int
	// scanRoom is how many more rows may be scanned before a full run is the cheaper way.
	scanRoom int64
}

// selectionState is a selection's old or new rows.
type selectionState struct {
	*plan.Selection
	isOld bool
}

// useState is one use, before and after.
type useState struct {
	plan.Use
	old, new       tableReader
	removed, added delta
}

// delta are the rows that a use has lost, or those that it has gained.
type delta struct {
	reader tableReader
	seqs   chunk.Seqs
	rows   *rowList // nil until they have been read
}

// scannedPerStoredRow is about how many rows DuckDB scans while a full run compares one with the view's.
const scannedPerStoredRow = 16

func newSelector(ctx context.Context, p *plan.Plan, job Job, memoryBytes int) *selector {
	s := &selector{
		ctx: ctx, plan: p, matches: map[*plan.Selection]*match{}, printed: map[selectionState]string{},
		freeBytes: memoryBytes / 2, freeValueBytes: memoryBytes / 2,
		scanRoom: scannedPerStoredRow * countRows(job.Target.Stored, table.Live),
	}
	for _, use := range p.Uses {
		u := useState{Use: use}
		u.new = tableReader{
			lease: job.New[use.Table], namespace: use.Namespace, columns: use.Columns, askOwner: job.AskOwner,
			fewRows: min(fewRows, memoryBytes/bytesPerFewRow),
		}
		u.old = u.new
		u.old.lease = job.Old[use.Table]
		u.removed.reader, u.added.reader = u.old, u.new
		before, after := u.old.lease.Snapshot, u.new.lease.Snapshot
		if before.ID != after.ID {
			u.removed.seqs, u.added.seqs = before.Lists[use.Namespace].Diff(after.Lists[use.Namespace])
		}
		s.uses = append(s.uses, u)
		s.scanRoom += s.workPerRow() * countRows(u.new.lease, use.Namespace)
	}
	return s
}

// workPerRow is about how many times as long as scanning a row it takes to run the query over it.
func (s *selector) workPerRow() int64 {
	if s.plan.Method == status.TouchedGroups {
		return 4
	}
	return 1
}

func countRows(l *table.Lease, ns table.Namespace) int64 {
	return l.Snapshot.Totals[ns].AliveRows()
}

func (s *selector) hasChanged(use int) bool {
	return !s.uses[use].removed.seqs.IsZero() || !s.uses[use].added.seqs.IsZero()
}

func (s *selector) changedUses() (changed []int) {
	for use := range s.uses {
		if s.hasChanged(use) {
			changed = append(changed, use)
		}
	}
	return changed
}

// takesAway reports whether a use's term has a run over old rows, and adds whether it has one over new rows.
func (s *selector) takesAway(use int) bool {
	return !s.plan.Terms[use].IsLinear || !s.uses[use].removed.seqs.IsZero()
}

func (s *selector) adds(use int) bool {
	return !s.plan.Terms[use].IsLinear || !s.uses[use].added.seqs.IsZero()
}

// replacesMuch reports whether a use has lost so large a share of its rows that the view will lose a large share too.
func (s *selector) replacesMuch(use int) bool {
	const oneIn = 4
	u := &s.uses[use]
	return !u.removed.seqs.IsZero() && oneIn*u.removed.seqs.Len() >= countRows(u.old.lease, u.Namespace)
}

// runsOf returns the runs of the terms of some uses.
func (s *selector) runsOf(changed []int) (runs []plan.Run, _ error) {
	for _, use := range changed {
		times := int64(1)
		if s.takesAway(use) && s.adds(use) {
			times = 2
		}
		if err := s.matchAll(s.plan.Terms[use].Selections, times); err != nil {
			return nil, err
		}
	}
	for _, use := range changed {
		for _, isOld := range []bool{false, true} {
			if isOld && !s.takesAway(use) || !isOld && !s.adds(use) {
				continue
			}
			relations, err := s.relationsOf(s.plan.Terms[use].Selections, isOld)
			if err != nil {
				return nil, err
			}
			runs = append(runs, plan.Run{Relations: relations, IsOld: isOld})
		}
	}
	return runs, nil
}

// matchAll finds the rows of selections that are to be read so many times.
// It gives up as soon as a full run is quicker.
func (s *selector) matchAll(selections []*plan.Selection, times int64) error {
	for _, selection := range selections {
		if selection.Kind != plan.Matching && selection.Kind != plan.All {
			continue
		}
		m, err := s.matchOf(selection)
		u := &s.uses[selection.Use]
		switch {
		case err != nil:
			return err
		case m.isRead:
		case m.filters != nil:
			s.scanRoom -= times * countAlive(partsPassing(u.new, m.filters))
		default:
			s.scanRoom -= times * s.workPerRow() * countRows(u.new.lease, u.Namespace)
		}
		if s.scanRoom < 0 {
			return errTooMany
		}
	}
	return nil
}

const errTooMany = needsFullRunError("the change reached so many rows that a full run was quicker")

// relationsOf returns the SQL of each selection's rows. isOld is about the use whose term they are of.
// They must have been through matchAll.
func (s *selector) relationsOf(selections []*plan.Selection, isOld bool) (relations []string, _ error) {
	for _, selection := range selections {
		state := selectionState{selection, !hasNewRows(selection) || isOld && selection.Use == selection.Term}
		relation, err := s.relationOf(state)
		if err != nil {
			return nil, err
		}
		relations = append(relations, relation)
	}
	return relations, nil
}

func hasNewRows(s *plan.Selection) bool { return s.Term < 0 || s.Use <= s.Term }

func hasOldRows(s *plan.Selection) bool { return s.Term >= 0 && s.Use >= s.Term }

func (s *selector) relationOf(state selectionState) (string, error) {
	if relation, ok := s.printed[state]; ok {
		return relation, nil
	}
	u := &s.uses[state.Use]
	reader, changed := u.new, &u.added
	if state.isOld {
		reader, changed = u.old, &u.removed
	}
	var rows rowList
	switch m := s.matches[state.Selection]; {
	case state.Kind == plan.Changed:
		return s.relationOfChanged(changed)
	case state.Kind == plan.None:
	case !m.isRead:
		return scanFiltered(&s.relations, reader, m.filters), nil
	case state.isOld:
		rows = rowList{slices.Concat(m.kept.cells, m.removed.cells), m.kept.count + m.removed.count}
	default:
		rows = rowList{slices.Concat(m.kept.cells, m.added.cells), m.kept.count + m.added.count}
	}
	s.printed[state] = s.relations.Given(u.Columns, rows.cells, rows.count)
	return s.printed[state], nil
}

// isFew reports whether reading the rows one by one is quicker than a scan of their chunks.
func (d *delta) isFew() bool {
	var inChunks int64
	for _, p := range d.reader.lease.Snapshot.Lists[d.reader.namespace].Parts {
		if !p.Seqs.And(d.seqs).IsZero() {
			inChunks += p.Rows
		}
	}
	return d.seqs.Len() <= int64(d.reader.mostToRead(inChunks))
}

func (s *selector) relationOfChanged(d *delta) (string, error) {
	if d.rows != nil || d.isFew() {
		if err := s.load(d); err == nil {
			return s.relations.Given(d.reader.columns, d.rows.cells, d.rows.count), nil
		} else if !errors.Is(err, errNoRoom) {
			return "", err
		}
	}
	return s.relations.ScanSeqs(d.reader.lease, d.reader.namespace, d.reader.columns, d.seqs), nil
}

// load reads the changed rows, unless that has been done.
func (s *selector) load(d *delta) error {
	if d.rows != nil {
		return nil
	}
	var rows rowList
	err := s.read(d.reader, d.seqs, &rows)
	if err == nil {
		d.rows = &rows
	}
	return err
}

// read adds rows to a list. Its error is errNoRoom if they do not fit, and they then still count as read.
func (s *selector) read(from tableReader, seqs chunk.Seqs, to *rowList) error {
	return from.read(s.ctx, seqs, s.freeBytes, func(row cell.Cell) {
		s.freeBytes -= len(row)
		to.add(row)
	})
}
