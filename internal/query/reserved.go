package query

import (
	"context"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/auth"
)

// reservedNames stand for the catalog's relations even if there is a table of that name. The list must never
// grow: any other name yields to a table, so that a new relation of the catalog breaks no query.
var reservedNames = strings.Fields(`
	pg_am pg_attrdef pg_attribute pg_class pg_collation pg_constraint pg_database pg_description pg_enum pg_index
	pg_inherits pg_matviews pg_namespace pg_policy pg_proc pg_publication pg_publication_namespace pg_publication_rel
	pg_roles pg_settings pg_statistic_ext pg_tables pg_tablespace pg_type pg_views`)

// tablesNamedAsCatalog returns those of some names of the catalog's that yield to a table which the caller may read.
func (e *Engine) tablesNamedAsCatalog(ctx context.Context, r *Request, catalog []string) (own []string) {
	var tables []string
	for _, name := range catalog {
		if !strings.HasPrefix(name, "pg_") || slices.Contains(reservedNames, name) {
			continue
		}
		if tables == nil {
			tables = e.tables.Names(ctx)
		}
		if slices.Contains(tables, name) && r.Caller.May(auth.Read, name) {
			own = append(own, name)
		}
	}
	return own
}
