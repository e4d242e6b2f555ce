// Package cluster shares the tables among gateways.
//
// Kafka's group coordinator says who the members are, and the lake's conditional
// writes say who may publish a table. Nothing here has to be right for an answer
// to be: a node that wrongly thinks it owns a table still passes the barrier, or
// marks its answer stale.
package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/frazil-io/frazil/internal/config"
	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/lake/bucket"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
)

const (
	// beatEvery is also how soon a member hears of a rebalance.
	beatEvery = 500 * time.Millisecond
	// handOverTime bounds a planned stop. What is not rolled by then is read from Kafka again.
	handOverTime    = 20 * time.Second
	handOverRetry   = 10 * time.Second
	handOversAtOnce = 32
	// lingerTime is how long requests to a member that has left may go on.
	lingerTime = 2 * time.Second
)

// Options are the parts that a Node works with.
type Options struct {
	Config *config.Config
	Memory memory.Serving
	// Listen is where the other nodes reach this one.
	Listen string
	Secret Secret
	Kafka  *kafka.Client
	Store  *table.Store
	Lake   bucket.Bucket
	Log    *slog.Logger
}

// Node is this gateway's place in a cluster. It is an ingest.Share.
type Node struct {
	Options
	self  Member
	group *kafka.Group
	peers *peers
	local Local

	ctx     context.Context // ends with Leave
	cancel  context.CancelFunc
	running sync.WaitGroup
	adopted chan struct{} // the placement has changed

	mu        sync.RWMutex
	placement *placement // nil until there is one
	released  map[string]bool
	leaving   bool
	// present has a context for each member, which ends after that has left.
	present map[Member]presence
	// trouble is why this node is not in the group, if it is not.
	trouble error

	replicas replicas
	// relaying counts the streams that come from other nodes.
	relaying atomic.Int64
}

type presence struct {
	context.Context
	end context.CancelFunc
}

// New returns a node that owns nothing until it is started.
func New(o Options) (*Node, error) {
	n := &Node{
		Options: o, self: Member{rand.Text(), o.Listen}, adopted: make(chan struct{}, 1),
		released: map[string]bool{}, present: map[Member]presence{},
		group: o.Kafka.Group("frazil-"+o.Config.ClusterName, time.Duration(o.Config.ClusterTimeout)),
	}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.replicas.byUUID = map[string]*table.Replica{}
	var err error
	n.peers, err = newPeers(o.Secret)
	return n, errors.Join(err, o.Store.DropReplicas())
}

// Start joins the cluster.
func (n *Node) Start(local Local) {
	n.local = local
	n.shareSignOuts()
	n.running.Go(n.stayJoined)
	n.running.Go(func() {
		for pause(n.ctx, beatEvery) {
			n.learnFromPeers()
			n.forgetReplicas()
		}
	})
	// Stopping a table may take long, and must not hold up a heartbeat.
	n.running.Go(func() {
		for ; n.ctx.Err() == nil; n.local.Tables.Reassign() {
			select {
			case <-n.adopted:
			case <-n.ctx.Done():
			case <-time.After(beatEvery):
			}
		}
	})
}

// Leave hands over every table that it can in time, and leaves the group.
func (n *Node) Leave() {
	ctx, cancel := context.WithTimeout(context.Background(), handOverTime)
	defer cancel()
	n.mu.Lock()
	left := n.leaving
	n.leaving = true
	n.mu.Unlock()
	if left {
		return
	}
	n.handOver(ctx, n.owned())
	n.cancel()
	n.running.Wait()
	ctx, cancel = context.WithTimeout(context.Background(), lingerTime)
	defer cancel()
	if n.group.Leave(ctx) == nil {
		// Requests that wait here can still be passed on.
		n.noteTrouble(errors.New("it is stopping"))
		for n.isMember() && n.learnFromPeers() && pause(ctx, pollEvery) {
		}
	}
}

// pause reports whether the time passed before the context ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

func (n *Node) current() *placement {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.placement
}

func (n *Node) isMember() bool {
	p := n.current()
	return p != nil && slices.Contains(p.Members, n.self)
}

func (n *Node) owned() []string {
	return slices.DeleteFunc(n.local.Tables.Known(), func(name string) bool { return !n.Owns(name) })
}

// Address implements ingest.Share.
func (n *Node) Address() string { return n.self.Address }

// Owns implements ingest.Share.
func (n *Node) Owns(name string) bool {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.placement != nil && n.placement.owner(name) == n.self && !n.released[name]
}

// Release implements ingest.Share.
func (n *Node) Release(name string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.released[name] = true
}

// Confirm implements ingest.Share. It waits out a rebalance, or the loss of the table.
func (n *Node) Confirm(ctx context.Context, name string) error {
	for {
		if p := n.current(); p.owner(name) == n.self {
			if err := n.group.Heartbeat(ctx, p.Generation); !errors.Is(err, kafka.ErrRejoin) {
				return err
			}
		}
		if !pause(ctx, beatEvery) {
			return ctx.Err()
		}
	}
}
