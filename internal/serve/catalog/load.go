package catalog

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/iceberg"
	"github.com/frazil-io/frazil/internal/serve/gate"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunkstore"
)

// tableBodies has memory for the answers to loadTable requests, which would otherwise be most of their garbage.
var tableBodies = sync.Pool{New: func() any { return new([]byte) }}

func (s *server) loadTable(w http.ResponseWriter, r request) error {
	arrived := time.Now()
	ns, name := r.table()
	release, err := s.loads.Take(name)
	if err != nil {
		return err
	}
	ctx := table.WithWaitHooks(s.loads.LimitWaits(r.Context()), keepWaiting(w, r))
	t, state, err := s.load(ctx, name, ns)
	release()
	if expires := r.caller.Expires(); !expires.IsZero() && time.Now().After(expires) {
		return auth.ErrExpired // the wait has outlasted the token, and a client that is told so can get another
	}
	if gate.TableHasLeft(err) {
		return err
	}
	s.auditLoad(r, state, err)
	if err != nil {
		failLoad(w, fmt.Sprintf("%s.%s", ns, name), err)
		return nil
	}
	s.sendTable(w, r, t, state, arrived)
	return nil
}

func (s *server) auditLoad(r request, state iceberg.State, err error) {
	outcome := slog.Bool("failed", true)
	if err == nil {
		outcome = slog.Uint64("snapshot", state.File().Commit)
	}
	ns, name := r.table()
	s.gate.Audit(r.Request, r.caller, "load", slog.String("table", fmt.Sprintf("%s.%.249s", ns, name)), outcome)
}

func (s *server) sendTable(
	w http.ResponseWriter, r request, t chunkstore.TableID, state iceberg.State, arrived time.Time,
) {
	ns, _ := r.table()
	state = r.limitOffsets(state)
	if r.URL.Query().Get("snapshots") == "refs" {
		state.Snapshots = state.Snapshots[len(state.Snapshots)-1:]
	}
	if r.from("duckdb") && !r.exactTimes {
		state.Log = backdate(state.Log, arrived)
	}

	served, settings := s.objects.Iceberg(t, ns, r.version), s.storageSettings(r)
	head := object{
		"metadata-location":   served.URL(state.File()),
		"config":              settings,
		"storage-credentials": credentials(served, settings),
	}.encode()
	// The metadata is large, so it is written in place and not encoded a second time.
	body := tableBodies.Get().(*[]byte)
	defer tableBodies.Put(body)
	*body = append(append((*body)[:0], head[:len(head)-1]...), `,"metadata":`...)
	*body = append(served.AppendMetadata(*body, state), '}')
	sendLarge(w, r.Request, *body)
}

// load waits until the table has caught up, and returns what the namespace's metadata then says.
func (s *server) load(
	ctx context.Context, name string, ns table.Namespace,
) (chunkstore.TableID, iceberg.State, error) {
	loaded, err := s.tables.Load(ctx, name)
	if err != nil {
		return chunkstore.TableID{}, iceberg.State{}, err
	}
	defer loaded.Release() // an engine holds no lease, so it has the files for as long as history
	listed, err := loaded.Listed(ns)
	state := iceberg.NewState(listed, loaded.Stale != "")
	state.StaleReason = loaded.Stale
	return loaded.ID(), state, err
}
