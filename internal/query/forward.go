package query

import (
	"context"
	"errors"
	"time"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/dialect"
	"github.com/frazil-io/frazil/internal/query/indexed"
	"github.com/frazil-io/frazil/internal/table"
)

// In a cluster only a table's owner has its indexes and its row store. So a query that has a template is sent
// there. If the owner cannot answer by an index, or the result is long, the query runs where it arrived after all.

// Question is a query for the owner of its one table. The node that asks has checked the caller's grant.
type Question struct {
	Table         string
	SQL           string
	Params        []Param
	Namespace     table.Namespace
	Dialect       dialect.Dialect
	MaxStaleness  time.Duration
	NoResultCache bool
}

// Answer is the whole result of a Question, if IsGiven is set.
type Answer struct {
	IsGiven                    bool
	Snapshot                   uint64
	Columns                    []cell.Column
	Rows                       []byte
	Stale, Incomplete, Notices []string
}

// AskOwner sends a question to the node that owns its table.
type AskOwner func(context.Context, Question) (Answer, error)

var errNotQuick = errors.New("the query cannot be answered by an index")

// startOnOwner reports false if the table is this node's, or its owner has given no answer.
func (x *execution) startOnOwner(t *template) (bool, error) {
	ask, named := x.engine.options.AskOwner, &t.tables[0]
	if ask == nil || x.isForwarded || t.overNames.varies { // it may name the caller, whom the owner does not know
		return false, nil
	}
	if _, isHere := x.engine.tables.Table(named.table); isHere {
		return false, nil
	}
	if err := x.checkGrants(t.parsed); err != nil {
		return false, err
	}
	answer, err := ask(x.ctx, Question{
		Table: named.table, SQL: x.SQL, Params: x.Params, Namespace: x.Namespace, Dialect: x.Dialect,
		MaxStaleness: x.MaxStaleness, NoResultCache: x.NoResultCache,
	})
	if errors.Is(err, table.ErrNotReady) {
		return false, err // it would take as long again to find that out here
	}
	if err != nil || !answer.IsGiven {
		return false, nil //nolint:nilerr // running the query here gives the error, if it lasts
	}
	x.rows.Columns, x.rows.batch = answer.Columns, answer.Rows
	x.rows.Stale, x.rows.Incomplete, x.rows.Notices = answer.Stale, answer.Incomplete, answer.Notices
	x.engine.auditor.recordQuick(x.ctx, &x.Request, named, answer.Snapshot, "owner")
	return true, nil
}

// Answer answers another node's question. Its errors are those of table.Source.
func (e *Engine) Answer(ctx context.Context, q Question) (Answer, error) {
	if e == nil {
		return Answer{}, nil
	}
	rows, err := e.Run(ctx, Request{
		Caller: auth.Anyone(), SQL: q.SQL, Params: q.Params, Namespace: q.Namespace, Dialect: q.Dialect,
		MaxStaleness: q.MaxStaleness, NoResultCache: q.NoResultCache, isForwarded: true,
	})
	if errors.Is(err, table.ErrNotReady) || errors.Is(err, table.ErrNotOwner) {
		return Answer{}, err
	} else if err != nil {
		return Answer{}, nil //nolint:nilerr // the node that asks runs the query, and so learns the error's code
	}
	defer rows.Close()
	answer := Answer{
		IsGiven: true, Snapshot: rows.snapshot, Columns: rows.Columns,
		Stale: rows.Stale, Incomplete: rows.Incomplete, Notices: rows.Notices,
	}
	for len(answer.Rows) <= indexed.FreeBytes {
		row, err := rows.Next()
		if row == nil {
			answer.IsGiven = err == nil
			return answer, nil
		}
		cells, start := cell.Begin(answer.Rows)
		answer.Rows = cell.End(append(cells, row...), start)
	}
	return Answer{}, nil
}
