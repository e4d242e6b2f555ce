package cluster

import (
	"context"
	"time"

	"github.com/frazil-io/frazil/internal/view/refresh"
)

// The lake has the definitions of the views that SQL has made, and every node finds
// them there in the end. This call lets a statement return only once they all have.
const (
	viewsCall = "views"
	// inputCall finds or reads rows of a table for a view on another node.
	inputCall = "input"

	// learnViewsTime bounds how long a node may take to start, replace or remove a view.
	learnViewsTime = 30 * time.Second
)

func (n *Node) answerViews(ctx context.Context, name string) (bool, error) {
	err := n.local.LearnViews(ctx, name)
	return err == nil, err
}

// AnnounceViews has every other node call Local.LearnViews. Its error names those that did not.
func (n *Node) AnnounceViews(ctx context.Context, name string) error {
	return tellOthers(ctx, n, viewsCall, name, learnViewsTime)
}

// AskForView is a refresh.AskOwner. It asks only once.
func (n *Node) AskForView(ctx context.Context, q refresh.Question) (answer refresh.Answer, err error) {
	err = n.membership.withOwner(ctx, q.Table, func(ctx context.Context, owner Member) (err error) {
		answer, err = ask[refresh.Answer](ctx, n.peers, owner, inputCall, q)
		return err
	})
	return answer, err
}

func (n *Node) answerView(ctx context.Context, q refresh.Question) (refresh.Answer, error) {
	return refresh.AnswerFrom(ctx, n.local.Tables, q)
}
