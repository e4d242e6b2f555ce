package main

import (
	"github.com/frazil-io/frazil/internal/serve/console"
	"github.com/frazil-io/frazil/internal/status"
)

// openConsole adds the web console, and the routes that it reads.
func (g *gateway) openConsole() {
	console.Register(g.routes, g.tables, status.Gateway{Version: version(), Advertise: g.config.Advertise})
}
