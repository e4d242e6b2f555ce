package refresh

import (
	"context"
	"errors"
	"slices"

	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// In a cluster, only the node that has a table has its indexes and its row store. So a view on another node asks
// that one to find rows and to read scattered ones. If it gets no answer it reads the table's chunks, as a query would.

// Question is about the live rows of a snapshot. It has either a search, or seqs and columns.
type Question struct {
	Table, UUID string
	Snapshot    uint64

	Search *Search
	Limit  int

	Seqs    chunk.Seqs
	Columns []schema.Field
	// MaxBytes bounds the rows of the answer.
	MaxBytes int
}

// Answer has the seqs that a search has found, or else the rows that were asked for.
type Answer struct {
	Seqs []uint64
	Rows cell.Cell
	// More is set if the limit or MaxBytes has left some out.
	More bool
}

// AskOwner puts a question to the node that has its table, which calls AnswerFrom.
type AskOwner func(context.Context, Question) (Answer, error)

// AnswerFrom answers another node's question about one of this node's tables.
func AnswerFrom(ctx context.Context, tables table.Source, q Question) (answer Answer, _ error) {
	loaded, err := tables.Peek(ctx, q.Table, table.Moment{ID: q.Snapshot})
	if err != nil {
		return answer, err
	}
	defer loaded.Release()
	reader := tableReader{lease: loaded.Lease, namespace: table.Live, columns: q.Columns, fewRows: fewRows}
	switch {
	case loaded.UUID() != q.UUID || slices.Contains(reader.places(), -1):
		return answer, table.ErrNoSnapshot
	case q.Search != nil:
		found, err := reader.find(ctx, prepare(*q.Search), q.Limit)
		return Answer{Seqs: found.Seqs, More: found.More}, err
	}
	err = reader.read(ctx, q.Seqs, q.MaxBytes, func(row cell.Cell) { answer.Rows = cell.Append(answer.Rows, row) })
	if errors.Is(err, errNoRoom) {
		return Answer{More: true}, nil
	}
	return answer, err
}

// ask reports false if the table is this node's, or there is no answer.
func (r tableReader) ask(ctx context.Context, q Question) (Answer, bool) {
	if r.isLocal() || r.askOwner == nil {
		return Answer{}, false
	}
	q.Table, q.UUID, q.Snapshot = r.lease.Name(), r.lease.UUID(), r.lease.Snapshot.ID
	answer, err := r.askOwner(ctx, q)
	return answer, err == nil
}
