package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/system/clock"
)

// stayJoined keeps this node in the group, through one generation after another.
func (n *Node) stayJoined() {
	for n.ctx.Err() == nil {
		endConfirmation := n.local.Tables.BeginConfirmation()
		p, err := n.join()
		endConfirmation(nil, unlessRejoin(err)) // so that a table which waits for one learns of the failure
		if err == nil {
			if n.current() == nil {
				n.learnSignOuts(p) // before this node serves any table
			}
			n.adopt(p)
			n.serveGeneration(p)
		} else if !errors.Is(err, kafka.ErrRejoin) {
			n.noteTrouble(err)
			clock.Sleep(n.ctx, beatEvery)
		}
	}
}

func unlessRejoin(err error) error {
	if errors.Is(err, kafka.ErrRejoin) {
		return nil
	}
	return err
}

// join tells the group which tables this node has, and returns the placement that the group's leader makes.
func (n *Node) join() (*placement, error) {
	own := claim{Member: n.self, Tables: n.local.Tables.Stored()}
	if p := n.current(); p != nil {
		own.Generation, own.Tables = p.Generation, n.owned()
	}
	claimText, _ := json.Marshal(own)
	lead := func(generation int32, all [][]byte) []byte {
		claims := make([]claim, len(all))
		for i, text := range all {
			_ = json.Unmarshal(text, &claims[i]) // only gateways speak the group's protocol
		}
		text, _ := json.Marshal(place(generation, claims, n.local.Tables.Known()))
		return text
	}
	text, err := n.group.Join(n.ctx, claimText, lead)
	p := &placement{}
	if err == nil {
		err = json.Unmarshal(text, p)
	}
	return p, err
}

// serveGeneration sends heartbeats, and returns once the placement is out of date.
// While Kafka is unavailable the node keeps its tables, which are then served as stale.
func (n *Node) serveGeneration(p *placement) {
	ctx, end := context.WithCancel(n.ctx)
	defer end()
	surplus := slices.DeleteFunc(slices.Clone(p.Surplus), func(name string) bool { return !n.owns(name) })
	if len(surplus) > 0 {
		n.running.Go(func() {
			defer end() // the next rebalance gives them to other nodes
			n.handOverSome(ctx, surplus)
		})
	}
	for clock.Wait(ctx, clock.System{}, beatEvery, n.local.Tables.ConfirmationWanted()) {
		err := n.heartbeat(p)
		// A handover can outlast its generation, and the table that it released then needs a rebalance too.
		hasOrphans := len(surplus) == 0 && n.hasReleased()
		if errors.Is(err, kafka.ErrRejoin) || hasOrphans {
			return
		}
		n.noteTrouble(err)
	}
}

// heartbeat asks the group whether the placement still holds, and tells the tables.
func (n *Node) heartbeat(p *placement) error {
	endConfirmation := n.local.Tables.BeginConfirmation()
	err := n.group.Heartbeat(n.ctx, p.Generation)
	if err == nil {
		endConfirmation(func(name string) bool { return p.owner(name) == n.self }, nil)
	} else {
		endConfirmation(nil, unlessRejoin(err))
	}
	return err
}

// handOverSome tries until at least one of the tables has been handed over.
func (n *Node) handOverSome(ctx context.Context, names []string) {
	for {
		n.handOver(ctx, names)
		isGone := func(name string) bool { return !n.owns(name) }
		if slices.ContainsFunc(names, isGone) || !clock.Sleep(ctx, handOverRetry) {
			return
		}
	}
}

// handOver has the tables rolled and stopped, and releases each for which that succeeds.
func (n *Node) handOver(ctx context.Context, names []string) {
	var group errgroup.Group
	group.SetLimit(handOversAtOnce)
	for _, name := range names {
		group.Go(func() error {
			err := n.local.Tables.HandOver(ctx, name)
			if err == nil {
				n.reassign(func() { n.released[name] = true })
			}
			return err
		})
	}
	if err := group.Wait(); err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		n.Log.Warn("cannot hand over every table", "error", err)
	}
}

// reassign makes a change to the placement or to the released tables, and gives the set of runners its new assignment.
func (n *Node) reassign(changeLocked func()) {
	n.assigning.Lock()
	defer n.assigning.Unlock()
	n.mu.Lock()
	changeLocked()
	p, released := n.placement, maps.Clone(n.released)
	n.mu.Unlock()
	n.local.Tables.Assign(func(name string) bool { return p.owner(name) == n.self && !released[name] })
}

func (n *Node) hasReleased() bool {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return len(n.released) > 0 && !n.leaving
}

func (n *Node) noteTrouble(err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err != nil && n.trouble == nil && n.ctx.Err() == nil {
		n.Log.Warn("out of touch with the cluster's group", "error", err)
	}
	n.trouble = err
}

// learnFromPeers lets a node that is cut off from Kafka find that its tables have
// moved, and pass requests on. It reports whether any peer answered.
func (n *Node) learnFromPeers() (answered bool) {
	n.mu.RLock()
	p, isCutOff := n.placement, n.trouble != nil
	n.mu.RUnlock()
	if p == nil || !isCutOff {
		return false
	}
	for _, m := range p.Members {
		if m == n.self {
			continue
		}
		ctx, cancel := context.WithTimeout(context.Background(), askTime)
		theirs, err := ask[placement](ctx, n.peers, m, placementCall, struct{}{})
		cancel()
		if err != nil {
			continue
		}
		answered = true
		// A placement that has this node in it is taken only from the group.
		if theirs.Generation > n.current().Generation && !slices.Contains(theirs.Members, n.self) {
			n.adopt(&theirs)
		}
	}
	return answered
}

// adopt makes the placement this node's.
func (n *Node) adopt(p *placement) {
	n.reassign(func() {
		n.placement = p
		if slices.Contains(p.Members, n.self) {
			n.trouble = nil
		}
		if !n.leaving {
			clear(n.released)
		}
		n.updatePresenceLocked(p.Members)
	})
	n.Log.Info("the cluster has changed",
		"generation", p.Generation, "nodes", len(p.Members), "tables_here", len(n.owned()))
}

func (n *Node) updatePresenceLocked(members []Member) {
	for m, was := range n.present {
		if !slices.Contains(members, m) {
			time.AfterFunc(lingerTime, was.end)
			delete(n.present, m)
		}
	}
	for _, m := range members {
		if _, known := n.present[m]; !known {
			ctx, end := context.WithCancel(context.Background())
			n.present[m] = presence{ctx, end}
		}
	}
}
