package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/status"
)

// The lake has the record of each drop and rename, and every node finds
// it there in the end. These calls let a command return only once they all have.
const (
	endingsCall      = "endings"
	finishRenameCall = "finish-rename"

	// learnTime bounds how long a node may take to follow a drop or a rename.
	learnTime = 15 * time.Second
)

func (n *Node) addEndingCalls(calls *http.ServeMux) {
	serveCall(calls, endingsCall, func(ctx context.Context, names []string) (bool, error) {
		err := n.local.Tables.LearnEndings(ctx, names)
		n.forgetReplicas()
		return err == nil, err
	})
	serveCall(calls, finishRenameCall, n.local.Tables.FinishRename)
}

// AnnounceEndings implements runner.Peers.
func (n *Node) AnnounceEndings(ctx context.Context, names []string) error {
	n.forgetReplicas()
	return tellOthers(ctx, n, endingsCall, names, learnTime)
}

// tellOthers makes a call to every other node at once. Its error names the nodes on which the call failed.
func tellOthers[Q any](ctx context.Context, n *Node, call string, question Q, limit time.Duration) error {
	p := n.membership.current()
	if p == nil {
		return errors.New("this node has not joined the cluster")
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	failures := make([]error, len(p.Members))
	var asking sync.WaitGroup
	for i, member := range p.Members {
		if member == n.membership.self {
			continue
		}
		asking.Go(func() {
			if _, err := ask[bool](ctx, n.peers, member, call, question); err != nil {
				failures[i] = fmt.Errorf("node %s: %w", member.Address, err)
			}
		})
	}
	asking.Wait()
	return errors.Join(failures...)
}

// FinishRename implements runner.Peers.
func (n *Node) FinishRename(ctx context.Context, name string) (renamed status.Table, err error) {
	err = n.route(ctx, name, func() (err error) {
		renamed, err = n.local.Tables.FinishRename(ctx, name)
		return err
	}, func(ctx context.Context, owner Member) (err error) {
		renamed, err = ask[status.Table](ctx, n.peers, owner, finishRenameCall, name)
		return err
	})
	return renamed, err
}
