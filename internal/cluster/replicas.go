package cluster

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/chunk"
	"github.com/frazil-io/frazil/internal/table"
)

// A query may join tables of several nodes, so it runs where it arrives. It takes
// each snapshot from its owner, and copies the chunks that it cannot skip.

// replicaTime is the longest that a chunk's copy outlasts the last query that could have read it.
const replicaTime = 10 * time.Minute

type replicas struct {
	mu     sync.Mutex
	byUUID map[string]*table.Replica
}

// Source is a table.Source of every table, for reading chunks. Its tables of
// other nodes have no index and no history.
type Source struct {
	table.Source // this node's own
	node         *Node
}

// Source must be called after Start.
func (n *Node) Source() Source { return Source{n.local.Tables, n} }

// Load implements table.Source.
func (s Source) Load(ctx context.Context, name string) (table.Loaded, error) {
	return s.node.load(ctx, loadRequest{Table: name, Barrier: true})
}

// Peek implements table.Source.
func (s Source) Peek(ctx context.Context, name string, at table.Moment) (table.Loaded, error) {
	return s.node.load(ctx, loadRequest{Table: name, At: at})
}

type loadRequest struct {
	Table   string
	Barrier bool
	At      table.Moment
}

type description struct {
	Name, UUID, Stale string
	Snapshot          []byte
}

func (n *Node) loadHere(ctx context.Context, r loadRequest) (table.Loaded, error) {
	if err := n.local.Tables.Ready(ctx, r.Table); err != nil {
		return table.Loaded{}, err
	}
	if r.Barrier {
		return n.local.Tables.Load(ctx, r.Table)
	}
	return n.local.Tables.Peek(ctx, r.Table, r.At)
}

func (n *Node) describe(ctx context.Context, r loadRequest) (description, error) {
	loaded, err := n.loadHere(ctx, r)
	if err != nil {
		return description{}, err
	}
	snapshot, err := loaded.Table.Describe(loaded.Snapshot)
	return description{loaded.Table.Name(), loaded.Table.UUID(), loaded.Stale, snapshot}, err
}

func (n *Node) load(ctx context.Context, r loadRequest) (loaded table.Loaded, err error) {
	err = n.route(ctx, r.Table, func() (err error) {
		loaded, err = n.loadHere(ctx, r)
		return err
	}, func(ctx context.Context, owner Member) error {
		d, err := ask[description](ctx, n.peers, owner, loadCall, r)
		if err == nil {
			loaded, err = n.replicate(d)
		}
		return err
	})
	return loaded, err
}

func (n *Node) replicate(d description) (_ table.Loaded, err error) {
	n.replicas.mu.Lock()
	defer n.replicas.mu.Unlock()
	r := n.replicas.byUUID[d.UUID]
	if r == nil {
		if r, err = n.Store.Replica(d.Name, d.UUID, n.openChunk); err != nil {
			return table.Loaded{}, err
		}
		n.replicas.byUUID[d.UUID] = r
	}
	snapshot, err := r.Adopt(d.Snapshot)
	return table.Loaded{Table: r.Table, Snapshot: snapshot, Stale: d.Stale}, err
}

// forgetReplicas keeps no copy for longer than history, which erase_within bounds.
func (n *Node) forgetReplicas() {
	n.replicas.mu.Lock()
	defer n.replicas.mu.Unlock()
	maps.DeleteFunc(n.replicas.byUUID, func(_ string, r *table.Replica) bool {
		settings := n.Config.Table(n.local.Tables.Topic(r.Name()))
		return !r.Forget(min(replicaTime, settings.Storing().History))
	})
}

// openChunk is a table.Remote. A replica reads only whole chunks.
func (n *Node) openChunk(t *table.Table, c *chunk.Chunk, _, _ int64) (io.ReadCloser, error) {
	from, to := io.Pipe()
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Duration(n.Config.SQLTimeout))
		defer cancel()
		to.CloseWithError(n.withOwner(ctx, t.Name(), func(ctx context.Context, owner Member) error {
			response, err := n.peers.send(ctx, owner, http.MethodGet, fmt.Sprintf("%s/%s/%d", chunkCall, t.Name(), c.ID), nil)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if response.StatusCode != http.StatusOK {
				return fmt.Errorf("node %s no longer has it", owner.Address)
			}
			_, err = io.Copy(to, response.Body)
			return err
		}))
	}()
	return from, nil
}

func (n *Node) serveChunk(w http.ResponseWriter, r *http.Request) {
	id, _ := strconv.ParseUint(r.PathValue("id"), 10, 64) // no chunk has the id zero
	if t, ok := n.local.Tables.Table(r.PathValue("table")); ok {
		if file, c, err := t.OpenChunk(id); err == nil {
			defer file.Close()
			w.Header().Set("Content-Length", strconv.FormatInt(c.Bytes, 10))
			_, _ = io.CopyN(w, file, c.Bytes) // the caller sees that it is short
			return
		}
	}
	http.NotFound(w, r)
}
