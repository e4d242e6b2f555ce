// Package serve puts every HTTP route of a gateway behind its gate.
package serve

import (
	"github.com/frazil-io/frazil/internal/serve/api"
	"github.com/frazil-io/frazil/internal/serve/catalog"
	"github.com/frazil-io/frazil/internal/serve/gate"
	"github.com/frazil-io/frazil/internal/serve/objects"
	"github.com/frazil-io/frazil/internal/serve/s3"
	"github.com/frazil-io/frazil/internal/table"
)

// Tables is all that the routes ask of ingest.
type Tables interface {
	table.Source
	api.Tables
}

// Register adds the routes. A new family of them belongs here, where the test
// that walks every route will find it.
func Register(g *gate.Gate, tables Tables, files *objects.Store, metrics *api.Metrics, o catalog.Options) {
	catalog.Register(g, tables, files, o)
	s3.Register(g, files)
	api.Register(g, tables)
	metrics.Register(g, tables)
}
