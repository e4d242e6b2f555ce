package cluster

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/read/changes"
	"github.com/frazil-io/frazil/internal/read/lookup"
	"github.com/frazil-io/frazil/internal/runner"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// Local is what answers for the tables that this node owns. A call from another
// node has passed that node's gate.
type Local struct {
	Tables  *runner.Set
	Lookup  lookup.Func
	Changes changes.Func
	// SQL holds nil until the engine is open, and in a build without one.
	SQL *atomic.Pointer[query.Engine]
	// SignOuts is nil without authentication.
	SignOuts *auth.SignOuts
	// Reload applies this node's config file, or only checks it.
	Reload func(onlyCheck bool) status.NodeReload
	// LearnViews reads the definitions of views from the lake, and makes this node follow them.
	LearnViews func(ctx context.Context, name string) error
}

func (n *Node) calls() *http.ServeMux {
	calls := http.NewServeMux()
	serveCall(calls, placementCall, func(context.Context, struct{}) (placement, error) {
		if p := n.membership.current(); p != nil {
			return *p, nil
		}
		return placement{}, table.ErrNotReady
	})
	serveCall(calls, statusCall, func(context.Context, struct{}) ([]status.Table, error) {
		return n.local.Tables.Statuses(), nil
	})
	serveStream(calls, lookupCall, n.answerLookup)
	serveStream(calls, changesCall, n.answerChanges)
	serveCall(calls, signOutsCall, n.signOuts.answer)
	serveCall(calls, reloadCall, n.answerReload)
	serveCall(calls, viewsCall, n.answerViews)
	serveCall(calls, inputCall, n.answerView)
	serveCall(calls, loadCall, n.describe)
	serveCall(calls, queryCall, n.answerQuery)
	serveCall(calls, leasesCall, n.lent.answer)
	calls.HandleFunc("GET "+callPrefix+chunkCall+"/{table}/{id}", n.serveChunk)
	return calls
}

// Overview describes every node, and every table as its owner does.
func (n *Node) Overview(ctx context.Context) status.Tables {
	ctx, cancel := context.WithTimeout(ctx, askTime)
	defer cancel()
	p, trouble := n.membership.state()
	self := n.membership.self
	members := []Member{self}
	if p != nil {
		isSelf := func(m Member) bool { return m == self }
		members = append(members, slices.DeleteFunc(slices.Clone(p.Members), isSelf)...)
	}
	nodes, reports := make([]status.Node, len(members)), make([][]status.Table, len(members))
	var asking sync.WaitGroup
	for i, m := range members {
		asking.Go(func() {
			err := trouble
			if m == self {
				reports[i] = n.local.Tables.Statuses()
			} else {
				reports[i], err = ask[[]status.Table](ctx, n.peers, m, statusCall, struct{}{})
			}
			nodes[i] = status.Node{Address: m.Address, Tables: []string{}}
			if err != nil {
				nodes[i].Error = err.Error()
			}
		})
	}
	asking.Wait()

	all := status.Tables{Tables: []status.Table{}, Nodes: nodes}
	for _, name := range n.local.Tables.Known() {
		t := status.Table{
			Name: name, Topic: n.local.Tables.SourceOf(name), State: status.Waiting, Stale: true,
			Cause: status.Moving, Message: "the table is moving to another node, or its node does not answer",
		}
		if p != nil {
			at := slices.Index(members, p.owner(name))
			nodes[at].Tables = append(nodes[at].Tables, name)
			t.Node = members[at].Address
			isTable := func(r status.Table) bool { return r.Name == name && r.Topic == t.Topic }
			if i := slices.IndexFunc(reports[at], isTable); i >= 0 {
				t = reports[at][i]
			}
		}
		all.Tables = append(all.Tables, t)
	}
	for _, t := range reports[0] {
		if t.Node == "" { // a topic that has no table
			all.Tables = append(all.Tables, t)
		}
	}
	slices.SortFunc(all.Nodes, func(a, b status.Node) int { return cmp.Compare(a.Address, b.Address) })
	return all
}
