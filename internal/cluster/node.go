// Package cluster shares the tables among gateways.
//
// Kafka's group coordinator says who the members are, and the lake's conditional
// writes say who may publish a table. Nothing here has to be right for an answer
// to be: a node that wrongly thinks it owns a table still waits until it has
// caught up with Kafka, or marks its answer stale.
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

	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/lake/bucket"
	"github.com/frazil-io/frazil/internal/system/clock"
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

// Node is this gateway's place in a cluster. It tells the set of runners which tables to run.
type Node struct {
	Options
	self  Member
	group *kafka.Group
	peers *peers
	local Local

	ctx     context.Context // ends with Leave
	cancel  context.CancelFunc
	running sync.WaitGroup

	// assigning is held from a change of placement or released until the set of runners has it. It comes before mu.
	assigning sync.Mutex

	mu        sync.RWMutex
	placement *placement // nil until there is one
	// released has the tables that were handed over since the placement was made.
	released map[string]bool
	leaving  bool
	// present has a context for each member, which ends after that has left.
	present map[Member]presence
	// trouble is why this node is not in the group, if it is not.
	trouble error

	replicas replicas
	lent     *lentLeases
	borrowed borrowedLeases
	// relaying counts the streams that come from other nodes.
	relaying atomic.Int64
}

type presence struct {
	context.Context
	end context.CancelFunc
}

// Join starts a node, which joins the cluster in the background and is then assigned its tables.
func Join(local Local, o Options) (*Node, error) {
	peers, err := newPeers(o.Secret)
	if err = errors.Join(err, o.Store.DropReplicas()); err != nil {
		return nil, err
	}
	n := &Node{
		Options: o, self: Member{rand.Text(), o.Listen}, group: o.Kafka.Group("frazil-"+o.Name, o.Timeout),
		peers: peers, local: local, released: map[string]bool{}, present: map[Member]presence{},
	}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.replicas.byUUID = map[string]*table.Replica{}
	n.lent = newLentLeases(o.Timeout + askTime) // a renewal may wait that much longer for a call to another node
	n.shareSignOuts()
	n.running.Go(n.stayJoined)
	n.running.Go(func() {
		for clock.Sleep(n.ctx, beatEvery) {
			n.learnFromPeers()
			n.forgetReplicas()
		}
	})
	n.running.Go(func() {
		for clock.Sleep(n.ctx, beatEvery) {
			n.renewAndExpireLeases()
		}
	})
	return n, nil
}

// Leave hands over every table that it can in time, and leaves the group.
func (n *Node) Leave() {
	ctx, cancel := context.WithTimeout(context.Background(), handOverTime)
	defer cancel()
	n.mu.Lock()
	hasLeft := n.leaving
	n.leaving = true
	n.mu.Unlock()
	if hasLeft {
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
		for n.isMember() && n.learnFromPeers() && clock.Sleep(ctx, pollEvery) {
		}
	}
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
	return slices.DeleteFunc(n.local.Tables.Known(), func(name string) bool { return !n.owns(name) })
}

func (n *Node) owns(name string) bool {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.placement != nil && n.placement.owner(name) == n.self && !n.released[name]
}
