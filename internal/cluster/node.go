// Package cluster shares the tables among gateways.
//
// Kafka's group coordinator says who the members are, and the lake's conditional
// writes say who may publish a table. Nothing here has to be right for an answer
// to be: a node that wrongly thinks it owns a table still waits until it has
// caught up with Kafka, or marks its answer stale.
package cluster

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/lake/bucket"
	"github.com/frazil-io/frazil/internal/system/clock"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/system/tasks"
	"github.com/frazil-io/frazil/internal/table"
)

// Options are the parts that a Node works with.
type Options struct {
	// Name and Timeout are the settings cluster and cluster_timeout.
	Name    string
	Timeout time.Duration
	Memory  memory.Serving
	// Listen is where the other nodes reach this one.
	Listen string
	Secret Secret
	Kafka  *kafka.Client
	Store  *table.Store
	Lake   bucket.Bucket
	Log    *slog.Logger
}

// Node is this gateway's place in a cluster. Its own methods take each request to the node that has the table.
type Node struct {
	Options
	peers      *peers
	local      Local
	membership *membership
	signOuts   *signOutSharer
	// work has the node's goroutines, until Leave.
	work      *tasks.Group
	leaveOnce sync.Once

	replicas replicas
	lent     *lentLeases
	borrowed borrowedLeases
	// relaying counts the streams that come from other nodes.
	relaying atomic.Int64
}

// Join starts a node, which joins the cluster in the background and is then assigned its tables.
func Join(local Local, o Options) (*Node, error) {
	peers, err := newPeers(o.Secret)
	if err = errors.Join(err, o.Store.DropReplicas()); err != nil {
		return nil, err
	}
	n := &Node{Options: o, peers: peers, local: local, work: tasks.NewGroup(context.Background())}
	n.replicas.byUUID = map[string]*table.Replica{}
	n.lent = newLentLeases(o.Timeout + askTime) // a renewal may wait that much longer for a call to another node
	n.membership = newMembership(o, local.Tables, peers, n.work)
	n.signOuts = &signOutSharer{known: local.SignOuts, membership: n.membership, peers: peers, lake: o.Lake, log: o.Log}

	n.signOuts.start(n.work)
	n.work.Go(func(ctx context.Context) { n.membership.stayJoined(ctx, n.signOuts.learnFromMembers) })
	n.work.Go(func(ctx context.Context) {
		for clock.Sleep(ctx, beatEvery) {
			n.membership.learnFromPeers()
			n.forgetReplicas()
		}
	})
	n.work.Go(func(ctx context.Context) {
		for clock.Sleep(ctx, beatEvery) {
			n.renewAndExpireLeases(ctx)
		}
	})
	return n, nil
}

// Leave hands over every table that it can in time, and leaves the group. It may be called more than once.
func (n *Node) Leave() {
	n.leaveOnce.Do(func() {
		n.membership.handOverAll()
		n.work.Stop()
		n.membership.leaveGroup()
	})
}

// AnnounceSignOut tells the other nodes and the lake. It fails only if the sign-out
// is stored neither in the lake nor on every member. It is then tried again.
func (n *Node) AnnounceSignOut(ctx context.Context, out auth.SignOut) error {
	return n.signOuts.announce(ctx, out)
}
