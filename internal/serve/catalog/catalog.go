// Package catalog serves the tables as a read-only Iceberg REST catalog.
package catalog

import (
	"net/http"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/iceberg"
	"github.com/frazil-io/frazil/internal/serve/objects"
	"github.com/frazil-io/frazil/internal/table"
)

// Server is the catalog. Its namespaces are the views.
type Server struct {
	tables    table.Source
	objects   *objects.Store
	advertise string
}

// New returns the catalog of the tables, whose files lie in objects. advertise
// is the URL at which clients reach those. If it is empty, each client is given
// the address that its request came to.
func New(tables table.Source, objects *objects.Store, advertise string) *Server {
	return &Server{tables: tables, objects: objects, advertise: strings.TrimRight(advertise, "/")}
}

// warehouse is one way to serve every table. Its name is its prefix in the routes.
type warehouse struct {
	version iceberg.Version
	// exactTimes gives DuckDB the snapshot log that other clients get: see duckdb.go.
	exactTimes bool
}

var warehouses = map[string]warehouse{
	"":         {version: iceberg.V2},
	"v2":       {version: iceberg.V2},
	"v3":       {version: iceberg.V3},
	"v2-exact": {version: iceberg.V2, exactTimes: true},
	"v3-exact": {version: iceberg.V3, exactTimes: true},
}

// request is a request to one warehouse.
type request struct {
	*http.Request
	warehouse
}

// route is a route below a warehouse's prefix, spelled as the specification does.
type route struct {
	method, path string
	handle       func(*Server, http.ResponseWriter, request)
}

const (
	namespacePath = "/namespaces/{namespace}"
	tablePath     = namespacePath + "/tables/{table}"
)

// routes is also what the catalog advertises. The writes are among them because
// a client that finds one missing fails with a message of its own, which does
// not say that the catalog is read-only.
var routes = []route{
	{http.MethodGet, "/namespaces", (*Server).listNamespaces},
	{http.MethodGet, namespacePath, (*Server).loadNamespace},
	{http.MethodHead, namespacePath, (*Server).loadNamespace},
	{http.MethodGet, namespacePath + "/tables", (*Server).listTables},
	{http.MethodGet, tablePath, (*Server).loadTable},
	{http.MethodHead, tablePath, (*Server).tableExists},
	{http.MethodGet, tablePath + "/credentials", (*Server).loadCredentials},
	{http.MethodPost, tablePath + "/metrics", (*Server).discardMetrics},

	{http.MethodPost, "/namespaces", nil},
	{http.MethodDelete, namespacePath, nil},
	{http.MethodPost, namespacePath + "/properties", nil},
	{http.MethodPost, namespacePath + "/tables", nil},
	{http.MethodPost, namespacePath + "/register", nil},
	{http.MethodPost, tablePath, nil},
	{http.MethodDelete, tablePath, nil},
	{http.MethodPost, "/tables/rename", nil},
	{http.MethodPost, "/transactions/commit", nil},
}

// Register adds the routes under /v1.
func (s *Server) Register(mux *http.ServeMux) {
	mux.HandleFunc("GET /v1/config", config)
	mux.HandleFunc("POST /v1/oauth/tokens", refuseToken)
	mux.HandleFunc("GET /v1/", unknownRoute)
	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		mux.HandleFunc(method+" /v1/", refuseWrite)
	}
	for name, house := range warehouses {
		prefix := strings.TrimSuffix("/v1/"+name, "/")
		for _, rt := range routes {
			if rt.handle != nil {
				mux.HandleFunc(rt.method+" "+prefix+rt.path, func(w http.ResponseWriter, r *http.Request) {
					rt.handle(s, w, request{r, house})
				})
			}
		}
	}
}

// config takes a warehouse that it does not know for the default, because some
// clients must send a name and users make one up.
func config(w http.ResponseWriter, r *http.Request) {
	overrides := map[string]string{}
	if name := strings.ToLower(r.URL.Query().Get("warehouse")); name != "" {
		if _, ok := warehouses[name]; ok {
			overrides["prefix"] = name
		}
	}
	var endpoints []string
	for _, rt := range routes {
		endpoints = append(endpoints, rt.method+" /v1/{prefix}"+rt.path)
	}
	reply(w, http.StatusOK, object{"defaults": object{}, "overrides": overrides, "endpoints": endpoints})
}

func (s *Server) listNamespaces(w http.ResponseWriter, r request) {
	namespaces := [][]string{}
	if parent := r.URL.Query().Get("parent"); parent == "" {
		for v := range table.View(table.Views) {
			namespaces = append(namespaces, []string{v.String()})
		}
	} else if _, ok := findNamespace(w, parent); !ok {
		return
	}
	reply(w, http.StatusOK, object{"namespaces": namespaces})
}

func (s *Server) loadNamespace(w http.ResponseWriter, r request) {
	view, ok := findNamespace(w, r.PathValue("namespace"))
	switch {
	case !ok:
	case r.Method == http.MethodHead:
		w.WriteHeader(http.StatusNoContent)
	default:
		reply(w, http.StatusOK, object{"namespace": []string{view.String()}, "properties": object{}})
	}
}

func (s *Server) listTables(w http.ResponseWriter, r request) {
	view, ok := findNamespace(w, r.PathValue("namespace"))
	if !ok {
		return
	}
	identifiers := []object{}
	for _, name := range s.tables.Names(r.Context()) {
		identifiers = append(identifiers, object{"namespace": []string{view.String()}, "name": name})
	}
	reply(w, http.StatusOK, object{"identifiers": identifiers})
}

// tableExists does not wait at the barrier: a table that is not ready exists.
func (s *Server) tableExists(w http.ResponseWriter, r request) {
	_, name, ok := r.table()
	if ok {
		_, ok = s.tables.Table(name)
		ok = ok || slices.Contains(s.tables.Names(r.Context()), name)
	}
	if !ok {
		noSuchTable(w, r)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func (s *Server) discardMetrics(w http.ResponseWriter, _ request) {
	w.WriteHeader(http.StatusNoContent)
}

// findNamespace returns the view with the name, or answers that there is none.
func findNamespace(w http.ResponseWriter, name string) (table.View, bool) {
	view, ok := table.ParseView(strings.ToLower(name))
	if !ok {
		noSuchNamespace(w, name)
	}
	return view, ok
}

// table returns the view and the table that the path names, if there is such a view.
func (r request) table() (view table.View, name string, ok bool) {
	view, ok = table.ParseView(strings.ToLower(r.PathValue("namespace")))
	return view, strings.ToLower(r.PathValue("table")), ok
}

// from reports whether the client names the engine, given in lower case, as its agent.
func (r request) from(engine string) bool {
	return strings.Contains(strings.ToLower(r.UserAgent()), engine)
}
