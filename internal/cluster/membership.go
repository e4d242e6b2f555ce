package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/frazil-io/frazil/internal/kafka"
)

func (n *Node) stayJoined() {
	for n.ctx.Err() == nil {
		p, err := n.join()
		if err == nil && n.current() == nil {
			n.learnSignOuts(p) // before this node serves any table
		}
		if err == nil {
			n.adopt(p)
			err = n.serveGeneration(p)
		}
		if !errors.Is(err, kafka.ErrRejoin) {
			n.noteTrouble(err)
			pause(n.ctx, beatEvery)
		}
	}
}

func (n *Node) join() (*placement, error) {
	own := claim{Member: n.self, Tables: n.local.Tables.Stored()}
	if p := n.current(); p != nil {
		own.Generation, own.Tables = p.Generation, n.owned()
	}
	said, _ := json.Marshal(own)
	text, err := n.group.Join(n.ctx, said, func(generation int32, all [][]byte) []byte {
		claims := make([]claim, len(all))
		for i, said := range all {
			_ = json.Unmarshal(said, &claims[i]) // only gateways speak the group's protocol
		}
		text, _ := json.Marshal(place(generation, claims, n.local.Tables.Known()))
		return text
	})
	p := &placement{}
	if err == nil {
		err = json.Unmarshal(text, p)
	}
	return p, err
}

// serveGeneration returns kafka.ErrRejoin once the placement is out of date.
// While Kafka is away it keeps the tables, which are then served as stale.
func (n *Node) serveGeneration(p *placement) error {
	ctx, end := context.WithCancel(n.ctx)
	defer end()
	surplus := slices.DeleteFunc(slices.Clone(p.Surplus), func(name string) bool { return !n.Owns(name) })
	if len(surplus) > 0 {
		n.running.Go(func() {
			defer end() // the next rebalance gives them to others
			for len(n.handOver(ctx, surplus)) == len(surplus) && pause(ctx, handOverRetry) {
			}
		})
	}
	for pause(ctx, beatEvery) {
		err := n.group.Heartbeat(n.ctx, p.Generation)
		if errors.Is(err, kafka.ErrRejoin) || len(surplus) == 0 && n.hasReleased() { // in a handover that outlasted its generation
			break
		}
		n.noteTrouble(err)
	}
	return kafka.ErrRejoin
}

// handOver returns the tables that it could not.
func (n *Node) handOver(ctx context.Context, names []string) (kept []string) {
	var group errgroup.Group
	group.SetLimit(handOversAtOnce)
	for _, name := range names {
		group.Go(func() error { return n.local.Tables.HandOver(ctx, name) })
	}
	if err := group.Wait(); err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		n.Log.Warn("cannot hand over every table", "error", err)
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !n.Owns(name) })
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
	p, troubled := n.placement, n.trouble != nil
	n.mu.RUnlock()
	if p == nil || !troubled {
		return false
	}
	for _, m := range p.Members {
		if m == n.self {
			continue
		}
		ctx, cancel := context.WithTimeout(context.Background(), askTime)
		theirs, err := ask[placement](ctx, n.peers, m, placementCall, struct{}{})
		cancel()
		// A placement that has this node in it is taken only from the group.
		if answered = answered || err == nil; err == nil && theirs.Generation > n.current().Generation && !slices.Contains(theirs.Members, n.self) {
			n.adopt(&theirs)
		}
	}
	return answered
}

func (n *Node) adopt(p *placement) {
	n.mu.Lock()
	n.placement = p
	if slices.Contains(p.Members, n.self) {
		n.trouble = nil
	}
	if !n.leaving {
		clear(n.released)
	}
	for m, was := range n.present {
		if !slices.Contains(p.Members, m) {
			time.AfterFunc(lingerTime, was.end)
			delete(n.present, m)
		}
	}
	for _, m := range p.Members {
		if _, known := n.present[m]; !known {
			ctx, end := context.WithCancel(context.Background())
			n.present[m] = presence{ctx, end}
		}
	}
	n.mu.Unlock()
	select {
	case n.adopted <- struct{}{}:
	default:
	}
	n.Log.Info("the cluster has changed", "generation", p.Generation, "nodes", len(p.Members), "tables_here", len(n.owned()))
}
