package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/frazil-io/frazil/internal/iceberg"
	"github.com/frazil-io/frazil/internal/serve/s3"
	"github.com/frazil-io/frazil/internal/table"
)

func (s *Server) loadTable(w http.ResponseWriter, r request) {
	arrived := time.Now()
	view, name, ok := r.table()
	if !ok {
		noSuchTable(w, r)
		return
	}
	t, state, err := s.load(r.Context(), name, view)
	switch {
	case errors.Is(err, table.ErrNoTable):
		fail(w, http.StatusNotFound, "NoSuchTableException", fmt.Sprintf("Table does not exist: %s.%s (%v)", view, name, err))
		return
	case errors.Is(err, table.ErrNotReady), errors.Is(err, table.ErrNoSnapshot):
		unavailable(w, err)
		return
	case err != nil:
		fail(w, http.StatusInternalServerError, "InternalServerError", err.Error())
		return
	}
	if r.URL.Query().Get("snapshots") == "refs" {
		state.Snapshots = state.Snapshots[len(state.Snapshots)-1:]
	}
	if r.from("duckdb") && !r.exactTimes {
		state.Log = backdate(state.Log, arrived)
	}

	served, settings := s.objects.Iceberg(t, view, r.version), s.storageSettings(r)
	body := object{
		"metadata-location":   served.URL(state.File()),
		"config":              settings,
		"storage-credentials": credentials(served, settings),
	}.encode()
	// The metadata is large, so it is written in place and not encoded a second time.
	body = append(body[:len(body)-1], `,"metadata":`...)
	send(w, http.StatusOK, append(served.AppendMetadata(body, state), '}'))
}

// load passes the barrier, and returns what the view's metadata then says.
func (s *Server) load(ctx context.Context, name string, view table.View) (*table.Table, iceberg.State, error) {
	loaded, err := s.tables.Load(ctx, name)
	if err != nil {
		return nil, iceberg.State{}, err
	}
	listed, err := loaded.Table.Listed(loaded.Snapshot, view)
	state := iceberg.NewState(listed, loaded.Stale != "")
	state.StaleReason = loaded.Stale
	return loaded.Table, state, err
}

func (s *Server) loadCredentials(w http.ResponseWriter, r request) {
	view, name, isView := r.table()
	t, isTable := s.tables.Table(name)
	if !isView || !isTable {
		noSuchTable(w, r)
		return
	}
	// Java refuses renewed keys that do not say when they expire.
	settings := s.storageSettings(r)
	settings["s3.session-token-expires-at-ms"] = strconv.FormatInt(time.Now().Add(time.Hour).UnixMilli(), 10)
	reply(w, http.StatusOK, object{"storage-credentials": credentials(s.objects.Iceberg(t, view, r.version), settings)})
}

// placeholderKey stands for keys that the S3 endpoint does not check. A client
// that is given none goes looking for its own.
const placeholderKey = "frazil"

// storageSettings returns what a client needs to read the files. Engines differ
// in the key that they take the region from, and Trino ignores keys that come
// without a session token.
func (s *Server) storageSettings(r request) map[string]string {
	return map[string]string{
		"s3.endpoint":          s.endpoint(r),
		"s3.path-style-access": "true",
		"s3.region":            s3.Region,
		"client.region":        s3.Region,
		"s3.access-key-id":     placeholderKey,
		"s3.secret-access-key": placeholderKey,
		"s3.session-token":     placeholderKey,
	}
}

func (s *Server) endpoint(r request) string {
	scheme := "http://"
	if r.TLS != nil {
		scheme = "https://"
	}
	url := cmp.Or(s.advertise, scheme+r.Host)
	if r.from("clickhouse") {
		// It cuts the endpoint off the table's URL, and looks for the metadata in
		// the wrong place if that leaves a slash in front of the bucket.
		url += "/"
	}
	return url
}

func credentials(t iceberg.Table, settings map[string]string) []object {
	return []object{{"prefix": t.Location, "config": settings}}
}
