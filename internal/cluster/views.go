package cluster

import (
	"context"
	"time"
)

// The lake has the definitions of the views that SQL has made, and every node finds
// them there in the end. This call lets a statement return only once they all have.
const (
	viewsCall = "views"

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
