// Package catalog serves the tables as a read-only Iceberg REST catalog.
package catalog

import (
	"net/http"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/iceberg"
	"github.com/frazil-io/frazil/internal/serve/gate"
	"github.com/frazil-io/frazil/internal/serve/objects"
	"github.com/frazil-io/frazil/internal/table"
)

// Options are the settings of a catalog.
type Options struct {
	// Advertise is the URL at which clients reach the files. If it is empty, each
	// client is given the address that its request came to.
	Advertise string
	// MaxWaitingLoads is how many loadTable requests may wait at once for their tables to catch up.
	MaxWaitingLoads int
}

// server is the catalog.
type server struct {
	gate      *gate.Gate
	tables    table.Source
	objects   *objects.Store
	advertise string
	loads     *gate.Slots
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
	prefix string // the warehouse's path
	caller auth.Caller
}

// route is a route below a warehouse's prefix, written as in the specification.
type route struct {
	method, path string
	handle       func(*server, http.ResponseWriter, request) error
}

const (
	namespacePath = "/namespaces/{namespace}"
	tablePath     = namespacePath + "/tables/{table}"
)

// routes is also what the catalog advertises. The writes are among them because
// a client that finds one missing fails with a message of its own, which does
// not say that the catalog is read-only.
var routes = []route{
	{http.MethodGet, "/namespaces", (*server).listNamespaces},
	{http.MethodGet, namespacePath, (*server).loadNamespace},
	{http.MethodHead, namespacePath, (*server).loadNamespace},
	{http.MethodGet, namespacePath + "/tables", (*server).listTables},
	{http.MethodGet, tablePath, (*server).loadTable},
	{http.MethodHead, tablePath, (*server).tableExists},
	{http.MethodGet, tablePath + "/credentials", (*server).loadCredentials},
	{http.MethodPost, tablePath + "/metrics", (*server).discardMetrics},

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

var protocol = gate.Protocol{Identify: gate.BearerOrBasic, Refuse: refuse}

// Register adds, under /v1, the catalog of the tables, whose files lie in objects.
func Register(g *gate.Gate, tables table.Source, objects *objects.Store, o Options) {
	s := &server{
		gate: g, tables: tables, objects: objects,
		advertise: strings.TrimRight(o.Advertise, "/"), loads: gate.NewSlots("loads", o.MaxWaitingLoads),
	}
	g.HandleOpen("POST /v1/oauth/tokens", oauth, s.issueToken)
	g.Handle("GET /v1/config", protocol, config)
	g.Handle("GET /v1/", protocol, unknownRoute)
	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		g.Handle(method+" /v1/", protocol, refuseWrite)
	}
	for name, house := range warehouses {
		prefix := strings.TrimSuffix("/v1/"+name, "/")
		for _, rt := range routes {
			if rt.handle != nil {
				handle := func(w http.ResponseWriter, r *http.Request, caller auth.Caller) error {
					return s.serve(rt, w, request{r, house, prefix, caller})
				}
				g.Handle(rt.method+" "+prefix+rt.path, protocol, handle)
			}
		}
	}
}

// serve lets a route that names a table run only if the namespace exists, and the caller may read the table.
func (s *server) serve(rt route, w http.ResponseWriter, r request) error {
	if strings.HasPrefix(rt.path, tablePath) {
		if _, isNamespace := parseNamespace(r.PathValue("namespace")); !isNamespace {
			noSuchTable(w, r)
			return nil
		}
		_, name := r.table()
		if err := r.caller.Check(auth.Read, name); err != nil {
			return err
		}
	}
	return rt.handle(s, w, r)
}

// config treats an unknown warehouse as the default one, because some
// clients must send a name and users make one up.
func config(w http.ResponseWriter, r *http.Request, _ auth.Caller) error {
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
	return nil
}

func (s *server) listNamespaces(w http.ResponseWriter, r request) error {
	namespaces := [][]string{}
	if parent := r.URL.Query().Get("parent"); parent == "" {
		for v := range table.Namespace(table.Namespaces) {
			namespaces = append(namespaces, []string{v.String()})
		}
	} else if _, ok := findNamespace(w, parent); !ok {
		return nil
	}
	reply(w, http.StatusOK, object{"namespaces": namespaces})
	return nil
}

func (s *server) loadNamespace(w http.ResponseWriter, r request) error {
	ns, ok := findNamespace(w, r.PathValue("namespace"))
	switch {
	case !ok:
	case r.Method == http.MethodHead:
		w.WriteHeader(http.StatusNoContent)
	default:
		reply(w, http.StatusOK, object{"namespace": []string{ns.String()}, "properties": object{}})
	}
	return nil
}

func (s *server) listTables(w http.ResponseWriter, r request) error {
	ns, ok := findNamespace(w, r.PathValue("namespace"))
	if !ok {
		return nil
	}
	identifiers := []object{}
	for _, name := range s.tables.Names(r.Context()) {
		if r.caller.May(auth.Read, name) {
			identifiers = append(identifiers, object{"namespace": []string{ns.String()}, "name": name})
		}
	}
	reply(w, http.StatusOK, object{"identifiers": identifiers})
	return nil
}

// tableExists does not wait for the table to catch up, because a table that is not ready exists too.
func (s *server) tableExists(w http.ResponseWriter, r request) error {
	_, name := r.table()
	if _, ok := s.tables.Table(name); ok || slices.Contains(s.tables.Names(r.Context()), name) {
		w.WriteHeader(http.StatusNoContent)
	} else {
		noSuchTable(w, r)
	}
	return nil
}

func (s *server) discardMetrics(w http.ResponseWriter, _ request) error {
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func parseNamespace(namespace string) (table.Namespace, bool) {
	return table.ParseNamespace(strings.ToLower(namespace))
}

// findNamespace returns the namespace with the name, or answers that there is none.
func findNamespace(w http.ResponseWriter, name string) (table.Namespace, bool) {
	ns, ok := parseNamespace(name)
	if !ok {
		noSuchNamespace(w, name)
	}
	return ns, ok
}

// table returns the namespace and the table that the path names.
func (r request) table() (table.Namespace, string) {
	ns, _ := parseNamespace(r.PathValue("namespace")) // serve has checked it
	return ns, strings.ToLower(r.PathValue("table"))
}

// from reports whether the client names the engine, given in lower case, as its agent.
func (r request) from(engine string) bool {
	return strings.Contains(strings.ToLower(r.UserAgent()), engine)
}
