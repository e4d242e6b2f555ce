package cluster

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/frazil-io/frazil/internal/changes"
	"github.com/frazil-io/frazil/internal/ingest"
	"github.com/frazil-io/frazil/internal/lookup"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// Local is what answers for the tables that this node owns. A call from another
// node has passed that node's gate.
type Local struct {
	Tables  *ingest.Service
	Lookup  lookup.Func
	Changes changes.Func
}

func (n *Node) calls() *http.ServeMux {
	calls := http.NewServeMux()
	serveCall(calls, placementCall, func(context.Context, struct{}) (placement, error) {
		if p := n.current(); p != nil {
			return *p, nil
		}
		return placement{}, table.ErrNotReady
	})
	serveCall(calls, statusCall, func(context.Context, struct{}) ([]status.Table, error) { return n.local.Tables.Statuses(), nil })
	serveCall(calls, lookupCall, func(ctx context.Context, r lookup.Request) (lookup.Answer, error) {
		if err := n.local.Tables.Ready(ctx, r.Table); err != nil {
			return lookup.Answer{}, err
		}
		return n.local.Lookup(ctx, r)
	})
	serveStream(calls, changesCall, func(ctx context.Context, r changes.Request, send func(packedBatch) error) error {
		return n.local.Changes(ctx, r, func(b changes.Batch) error {
			packed, err := pack(b)
			if err != nil {
				return err
			}
			return send(packed)
		})
	})
	serveCall(calls, loadCall, n.describe)
	calls.HandleFunc("GET "+callPrefix+chunkCall+"/{table}/{id}", n.serveChunk)
	return calls
}

// Lookup is a lookup.Func for every table.
func (n *Node) Lookup(ctx context.Context, r lookup.Request) (answer lookup.Answer, err error) {
	err = n.route(ctx, r.Table, func() (err error) {
		answer, err = n.local.Lookup(ctx, r)
		return err
	}, func(ctx context.Context, owner Member) (err error) {
		answer, err = ask[lookup.Answer](ctx, n.peers, owner, lookupCall, r)
		return err
	})
	return answer, err
}

// Changes is a changes.Func for every table. A stream ends when its table moves.
func (n *Node) Changes(ctx context.Context, r changes.Request, send func(changes.Batch) error) error {
	began := false
	forward := func(b changes.Batch) error {
		began = true
		return send(b)
	}
	once := func(err error) error {
		if began && err != nil {
			return lastError{err}
		}
		return err
	}
	return n.route(ctx, r.Table, func() error { return once(n.local.Changes(ctx, r, forward)) }, func(ctx context.Context, owner Member) error {
		return once(askStream(ctx, n.peers, owner, changesCall, r, func(packed packedBatch) error {
			b, err := packed.unpack()
			if err != nil {
				return err
			}
			return forward(b)
		}))
	})
}

// packedBatch is a batch whose columns are an Arrow stream.
type packedBatch struct {
	Fields   []schema.Field
	Arrow    []byte
	Position changes.Position
	Stale    string
}

func pack(b changes.Batch) (packedBatch, error) {
	var out bytes.Buffer
	w := ipc.NewWriter(&out, ipc.WithSchema(b.Arrow()))
	err := errors.Join(w.Write(array.NewRecordBatch(b.Arrow(), b.Columns, int64(b.Len()))), w.Close())
	return packedBatch{b.Fields, out.Bytes(), b.Position, b.Stale}, err
}

func (p packedBatch) unpack() (changes.Batch, error) {
	r, err := ipc.NewReader(bytes.NewReader(p.Arrow))
	if err != nil {
		return changes.Batch{}, err
	}
	record, err := r.Read()
	if err != nil {
		return changes.Batch{}, err
	}
	return changes.Batch{Fields: p.Fields, Columns: record.Columns(), Position: p.Position, Stale: p.Stale}, nil
}

// Overview describes every node, and every table as its owner does.
func (n *Node) Overview(ctx context.Context) status.Tables {
	ctx, cancel := context.WithTimeout(ctx, askTime)
	defer cancel()
	n.mu.RLock()
	p, trouble := n.placement, n.trouble
	n.mu.RUnlock()
	members := []Member{n.self}
	if p != nil {
		members = append(members, slices.DeleteFunc(slices.Clone(p.Members), func(m Member) bool { return m == n.self })...)
	}
	nodes, reports := make([]status.Node, len(members)), make([][]status.Table, len(members))
	var asking sync.WaitGroup
	for i, m := range members {
		asking.Go(func() {
			err := trouble
			if m == n.self {
				reports[i] = n.local.Tables.Statuses()
			} else {
				reports[i], err = ask[[]status.Table](ctx, n.peers, m, statusCall, struct{}{})
			}
			if nodes[i] = (status.Node{Address: m.Address, Tables: []string{}}); err != nil {
				nodes[i].Error = err.Error()
			}
		})
	}
	asking.Wait()

	all := status.Tables{Tables: []status.Table{}, Nodes: nodes}
	for _, name := range n.local.Tables.Known() {
		t := status.Table{
			Name: name, Topic: n.local.Tables.Topic(name), State: status.Waiting, Stale: true,
			Cause: status.Moving, Message: "the table is moving to another node, or its node does not answer",
		}
		if p != nil {
			at := slices.Index(members, p.owner(name))
			nodes[at].Tables, t.Node = append(nodes[at].Tables, name), members[at].Address
			if i := slices.IndexFunc(reports[at], func(r status.Table) bool { return r.Name == name && r.Topic == t.Topic }); i >= 0 {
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
