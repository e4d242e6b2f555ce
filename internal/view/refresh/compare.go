package refresh

import (
	"context"
	"fmt"
	"strings"

	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/view/plan"
)

// Compare runs the whole query over some inputs. It counts the rows that a snapshot of the view lacks, and
// those that it has too many of. Floats are compared in their first nine digits, since a sum's depend on its order.
func Compare(
	ctx context.Context, sql *query.Evaluator, p *plan.Plan, inputs map[string]*table.Lease, view *table.Lease,
) (missing, surplus int64, err error) {
	var (
		over   query.Relations
		values []string
	)
	fields := view.Snapshot.Schema.Fields
	for i, f := range fields {
		value := fmt.Sprint("#", i+1)
		if f.Type.Kind == schema.Double || f.Type.Kind == schema.Float {
			value = "printf('%.8e', " + value + " + 0)"
		}
		values = append(values, value)
	}
	// The column after the view's is 1, or 0 for a hidden group.
	both := fmt.Sprintf("SELECT row(%s) AS r, #%d AS n FROM (%s) UNION ALL SELECT row(%[1]s), -1 FROM %[4]s",
		strings.Join(values, ", "), len(fields)+1, p.FullSQL(scanAll(p, inputs, &over)), over.Scan(view, table.Live, fields))
	count := "SELECT coalesce(sum(greatest(n, 0)), 0)::BIGINT, coalesce(sum(greatest(-n, 0)), 0)::BIGINT " +
		"FROM (SELECT sum(n) AS n FROM (" + both + ") GROUP BY r)"
	err = sql.Run(ctx, count, &over, 0, func(row cell.Cell) error {
		missing, surplus = row.Part(0).Int(), row.Part(1).Int()
		return nil
	})
	return missing, surplus, err
}
