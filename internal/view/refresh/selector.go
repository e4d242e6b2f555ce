package refresh

import (
	"context"
	"errors"
	"slices"

	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
	"github.com/frazil-io/frazil/internal/view/plan"
)

// selector finds the rows of a plan's selections for one refresh, and hands them to DuckDB.
// It may always give all of a use's rows in place of those that match, and does where that is quicker.
type selector struct {
	ctx       context.Context
	plan      *plan.Plan
	uses      []useState
	relations query.Relations
	// matched has the rows of each Matching selection that has been looked for. It is nil for one that is scanned.
	matched map[*plan.Selection]*matchedRows
	// printed has the SQL of the rows that have been handed over.
	printed map[selectionState]string
	// freeBytes is how much more may be read into memory.
	freeBytes int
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

// matchedRows are the rows that a probe has found: in both states, only in the old one, and only in the new one.
type matchedRows struct{ kept, removed, added rowList }

// scannedPerStoredRow is about how many rows DuckDB scans while a full run compares one with the view's.
const scannedPerStoredRow = 16

func newSelector(ctx context.Context, p *plan.Plan, job Job, memoryBytes int) *selector {
	s := &selector{
		ctx: ctx, plan: p, matched: map[*plan.Selection]*matchedRows{}, printed: map[selectionState]string{},
		freeBytes: memoryBytes / 2, scanRoom: scannedPerStoredRow * countRows(job.Target.Stored, table.Live),
	}
	for _, use := range p.Uses {
		u := useState{Use: use}
		u.old = tableReader{job.Old[use.Table], use.Namespace, use.Columns, job.AskOwner}
		u.new = tableReader{job.New[use.Table], use.Namespace, use.Columns, job.AskOwner}
		u.removed.reader, u.added.reader = u.old, u.new
		before, after := u.old.lease.Snapshot, u.new.lease.Snapshot
		if before.ID != after.ID {
			u.removed.seqs, u.added.seqs = before.Lists[use.Namespace].Diff(after.Lists[use.Namespace])
		}
		s.uses = append(s.uses, u)
		s.scanRoom += countRows(u.new.lease, use.Namespace)
	}
	return s
}

func countRows(l *table.Lease, ns table.Namespace) int64 {
	return l.Snapshot.Totals[ns].Rows - l.Snapshot.Totals[ns].Superseded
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

// runsOf returns the runs of the terms of some uses.
func (s *selector) runsOf(changed []int) (runs []plan.Run, _ error) {
	// The rows that scans are about to need are found first, since a delta that is in memory need not be scanned.
	for _, use := range changed {
		for _, selection := range s.plan.Terms[use].Selections {
			if _, err := s.match(selection); err != nil {
				return nil, err
			}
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

// relationsOf returns the SQL of each selection's rows. isOld is about the use whose term they are of.
func (s *selector) relationsOf(selections []*plan.Selection, isOld bool) (relations []string, _ error) {
	for _, selection := range selections {
		state := selectionState{selection, !hasNewRows(selection) || isOld && selection.Use == selection.Term}
		relation, err := s.relationOf(state)
		if err != nil {
			return nil, err
		}
		relations = append(relations, relation)
	}
	if s.scanRoom < 0 {
		return nil, needsFullRunError("the change reached so many rows that a full run was quicker")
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
	matched, err := s.match(state.Selection)
	var rows rowList
	switch {
	case err != nil:
		return "", err
	case state.Kind == plan.Changed:
		return s.relationOfChanged(changed)
	case state.Kind == plan.None:
	case matched == nil:
		s.scanRoom -= countRows(reader.lease, u.Namespace)
		return s.relations.Scan(reader.lease, u.Namespace, u.Columns), nil
	case state.isOld:
		rows = rowList{slices.Concat(matched.kept.cells, matched.removed.cells), matched.kept.count + matched.removed.count}
	default:
		rows = rowList{slices.Concat(matched.kept.cells, matched.added.cells), matched.kept.count + matched.added.count}
	}
	s.printed[state] = s.relations.Given(u.Columns, rows.cells, rows.count)
	return s.printed[state], nil
}

const (
	// fewRows are always worth reading one by one, since opening the files for a scan takes about as long.
	fewRows = 4096
	// scannedPerReadRow is about how many rows DuckDB scans while one is found and read.
	scannedPerReadRow = 16
)

// mostToRead returns how many rows of a table are worth reading one by one, rather than scanning it.
func mostToRead(r tableReader) int {
	return int(max(fewRows, countRows(r.lease, r.namespace)/scannedPerReadRow))
}

// relationOfChanged has DuckDB scan the rows if they are most of what their chunks hold.
func (s *selector) relationOfChanged(c *delta) (string, error) {
	var inChunks int64
	for _, p := range c.reader.lease.Snapshot.Lists[c.reader.namespace].Parts {
		if !p.Seqs.And(c.seqs).IsZero() {
			inChunks += p.Rows
		}
	}
	if c.rows != nil || c.seqs.Len() <= max(fewRows, inChunks/scannedPerReadRow) {
		if err := s.load(c); err == nil {
			return s.relations.Given(c.reader.columns, c.rows.cells, c.rows.count), nil
		} else if !errors.Is(err, errNoRoom) {
			return "", err
		}
	}
	s.scanRoom -= c.seqs.Len()
	return s.relations.ScanSeqs(c.reader.lease, c.reader.namespace, c.reader.columns, c.seqs), nil
}

// load reads the changed rows, unless that has been done.
func (s *selector) load(c *delta) error {
	if c.rows != nil {
		return nil
	}
	var rows rowList
	err := s.read(c.reader, c.seqs, &rows)
	if err == nil {
		c.rows = &rows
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
