package main

import "context"

type sqlCommand struct {
	client
}

// openSQL adds the SQL route, and listens for the PostgreSQL protocol if asked to.
func (g *gateway) openSQL(context.Context) error { return nil }
