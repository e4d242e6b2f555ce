package serve_test

import (
	"context"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/status"
)

func (g *gateway) Dropped() []status.Table { return nil }

func (g *gateway) Drop(ctx context.Context, _ auth.Caller, name string, _ bool) (status.Table, error) {
	return g.Status(ctx, name)
}

func (g *gateway) Rename(ctx context.Context, _ auth.Caller, name, _ string) (status.Table, error) {
	return g.Status(ctx, name)
}
