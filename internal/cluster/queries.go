package cluster

import (
	"context"
	"errors"

	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/table"
)

// AskOwner is a query.AskOwner. It asks only once. If the table is moving, or its owner is of a release
// that lacks this call, there is no answer, and the query reads the owner's chunks as any other does.
func (n *Node) AskOwner(ctx context.Context, q query.Question) (answer query.Answer, err error) {
	if !errors.Is(n.local.Tables.Ready(ctx, q.Table), table.ErrNotOwner) {
		return answer, nil
	}
	err = n.membership.withOwner(ctx, q.Table, func(ctx context.Context, owner Member) (err error) {
		answer, err = ask[query.Answer](ctx, n.peers, owner, queryCall, q)
		return err
	})
	if errors.Is(err, table.ErrNotOwner) {
		return query.Answer{}, nil
	}
	return answer, err
}

func (n *Node) answerQuery(ctx context.Context, q query.Question) (query.Answer, error) {
	if err := n.local.Tables.Ready(ctx, q.Table); err != nil {
		return query.Answer{}, err
	}
	return n.local.SQL.Load().Answer(ctx, q)
}
