package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/status"
)

const (
	reloadCall = "reload"

	// checkFileTime is how long a node may take to check its file.
	checkFileTime = 10 * time.Second
	// reloadTime is how long a node may take to apply it, which includes the restart of its changed tables.
	reloadTime = 2 * time.Minute
)

// reloadQuestion asks a node to apply its config file, or only to check it.
type reloadQuestion struct{ OnlyCheck bool }

func (n *Node) answerReload(_ context.Context, q reloadQuestion) (status.NodeReload, error) {
	return n.local.Reload(q.OnlyCheck), nil
}

// Reload has every node check its own config file, and then apply it unless one of the files is bad. It returns
// what happened on each, by address. A node that does not answer holds up no other, since a reload
// may be what locks out a stolen secret.
func (n *Node) Reload(ctx context.Context) (nodes []status.NodeReload, hasBadFile bool) {
	p := n.membership.current()
	members := []Member{n.membership.self}
	if p != nil {
		isSelf := func(m Member) bool { return m == n.membership.self }
		members = append(members, slices.DeleteFunc(slices.Clone(p.Members), isSelf)...)
	}
	slices.SortFunc(members, func(a, b Member) int { return cmp.Compare(a.Address, b.Address) })

	nodes = make([]status.NodeReload, len(members))
	silent := make([]bool, len(members))
	askAll := func(q reloadQuestion, limit time.Duration) {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		var asking sync.WaitGroup
		for i, m := range members {
			if !silent[i] {
				asking.Go(func() { nodes[i], silent[i] = n.askToReload(ctx, m, q) })
			}
		}
		asking.Wait()
	}

	askAll(reloadQuestion{OnlyCheck: true}, checkFileTime)
	for i, node := range nodes {
		if node.Error != "" && !silent[i] {
			return nodes, true
		}
	}
	askAll(reloadQuestion{}, reloadTime)
	if p == nil {
		nodes = append(nodes, status.NodeReload{
			Address: "unknown", Error: "this node has not joined the cluster, and so knows no other: try again later",
		})
	}
	return nodes, false
}

func (n *Node) askToReload(ctx context.Context, m Member, q reloadQuestion) (node status.NodeReload, silent bool) {
	var err error
	if m == n.membership.self {
		node, err = n.answerReload(ctx, q)
	} else {
		node, err = ask[status.NodeReload](ctx, n.peers, m, reloadCall, q)
	}
	node.Address = m.Address
	if errors.Is(err, errPeerUnreachable) {
		node.Error = "it does not answer, or its release cannot reload: try again, or restart it"
	} else if err != nil {
		node.Error = err.Error()
	}
	return node, err != nil
}
