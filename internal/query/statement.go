package query

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure/suggest"
	"github.com/frazil-io/frazil/internal/query/pgcatalog"
	"github.com/frazil-io/frazil/internal/query/worker"
	"github.com/frazil-io/frazil/internal/table"
)

// statement is one request, with its parsed query and the snapshots that it reads. Its owner must release it.
type statement struct {
	Request
	*parsed
	sources []*source
	loads   []*tableLoad
	// abort ends the request's context, with a cause.
	abort context.CancelCauseFunc
	// stopWatching is nil until the caller's access to the tables is watched.
	stopWatching func()
}

// admit makes p the statement's query, checks the caller's grants, and takes a lease on each snapshot that it reads.
// It may be called again for another form of the same query, which then reads the same snapshots.
// It holds no worker while it waits for the tables to catch up.
func (s *statement) admit(ctx context.Context, tables table.Source, p *parsed) error {
	if err := s.checkGrants(p); err != nil {
		return err
	}
	s.parsed = p
	err := s.load(ctx, tables)
	if errors.Is(err, table.ErrNoTable) {
		isHidden := func(name string) bool { return !s.Caller.May(auth.Read, name) }
		err = s.suggest(err, slices.DeleteFunc(slices.Clone(tables.Names(ctx)), isHidden))
	}
	return err
}

// checkGrants also sees to it that the request ends if the caller loses one of them.
func (s *statement) checkGrants(p *parsed) error {
	names := make([]string, len(p.tables))
	for i := range p.tables {
		names[i] = p.tables[i].table
	}
	if s.stopWatching == nil {
		s.stopWatching = s.Caller.AfterLosingAccess(s.abort, names...)
	}
	for _, name := range names {
		if err := s.Caller.Check(auth.Read, name); err != nil {
			return err
		}
	}
	return nil
}

// suggest adds to an error the name that a mistyped table's name may have meant.
func (s *statement) suggest(err error, names []string) error {
	for _, named := range s.tables {
		if name, ok := suggest.Closest(named.table, names); ok && name != named.table {
			return fmt.Errorf("%w. Did you mean %s?", err, name)
		}
	}
	return err
}

// setup returns what DuckDB must run before the statement.
func (s *statement) setup(ctx context.Context, e *Engine) []worker.Statement {
	session := pgcatalog.Session(s.Caller, s.Namespace, s.Session)
	return append([]worker.Statement{session}, pgcatalog.Fill(ctx, e.tables, e.queryOfView, s.Caller, s.catalog)...)
}

// releaseLeases may be called more than once.
func (s *statement) releaseLeases() {
	for _, l := range s.loads {
		l.Release()
	}
	s.loads = nil
}

// release may be called more than once.
func (s *statement) release() {
	s.releaseLeases()
	if s.stopWatching != nil {
		s.stopWatching()
		s.stopWatching = nil
	}
}
