package demo

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/apache/iceberg-go/catalog/rest"
	"github.com/apache/iceberg-go/table"

	"github.com/frazil-io/frazil/internal/demo/reader"
)

const (
	watchEvery = 3 * time.Second
	shownRows  = 4
)

const introduction = `Frazil is serving a stream of Debezium events as the Iceberg table live.orders.

  Catalog  %[1]s
  Broker   %[2]s   (any topic that you write to becomes a table)
  Console  %[1]s/

Read it from Python, after: pip install "pyiceberg[pyarrow]"

  from pyiceberg.catalog import load_catalog
  catalog = load_catalog("frazil", type="rest", uri="%[1]s")
  print(catalog.load_table("live.orders").scan().to_arrow())

Or from another terminal:

  frazil sql "select status, count(*) from orders group by 1" --url %[1]s
  frazil tail orders --url %[1]s
  psql postgres://%[3]s/frazil
  redis-cli -u redis://%[4]s get orders:7

Arrow Flight has the changes at grpc://%[5]s, with the ticket "orders".
docs/engines.md has snippets for DuckDB, Spark, Trino, ClickHouse and Polars.
`

const (
	viewName = "sales"
	viewSQL  = "select ship_to.country, count(*) as orders, sum(total_cents)::bigint as cents from orders group by 1"
)

// Views is the part of a config file that defines the demo's materialized view.
const Views = "views: {" + viewName + ": {sql: '" + viewSQL + "'}}"

const viewIntroduction = `
live.` + viewName + ` is a materialized view, which each change of an order keeps up to date:

  ` + viewSQL + `

  frazil get ` + viewName + ` NO --url %[1]s
  frazil sql "create materialized view large as from orders where total_cents > 50000" --url %[1]s
`

// Addresses is where the demo's gateway listens.
type Addresses struct{ URL, SQL, Redis, Flight string }

// Watch says how to use the demo. Then it prints the orders that changed last, read through
// the catalog, until the context ends. hasView says whether the gateway has Views, which are then shown too.
func (b *Broker) Watch(ctx context.Context, at Addresses, hasView bool, out io.Writer) error {
	fmt.Fprintf(out, introduction, at.URL, b.Address(), at.SQL, at.Redis, at.Flight)
	if hasView {
		fmt.Fprintf(out, viewIntroduction, at.URL)
	}
	fmt.Fprint(out, "\nCtrl-C stops the demo and removes its data.\n")
	var catalog *rest.Catalog
	return every(ctx, watchEvery, func() (err error) {
		if catalog == nil {
			if catalog, err = reader.Open(ctx, at.URL); err != nil {
				return err
			}
		}
		if err := showOrders(ctx, catalog, out); err != nil || !hasView {
			return err
		}
		return showSales(ctx, catalog, out)
	})
}

// number returns 0 for anything but an integer, since users may write what they like to the topic.
func number(row reader.Row, name string) int64 {
	text, _ := row[name].(json.Number)
	n, _ := text.Int64()
	return n
}

func showOrders(ctx context.Context, catalog *rest.Catalog, out io.Writer) error {
	start := time.Now()
	orders, err := catalog.LoadTable(ctx, table.Identifier{"live", Topic})
	if err != nil {
		return err
	}
	loaded := time.Since(start)
	rows, err := reader.Rows(ctx, orders, table.WithSelectedFields("id", "customer", "status", "total_cents", "_seq"))
	if err != nil {
		return err
	}
	slices.SortFunc(rows, func(a, b reader.Row) int { return cmp.Compare(number(b, "_seq"), number(a, "_seq")) })

	fmt.Fprintf(out, "\n%s  live.orders has %d rows (loaded in %s). Changed last:\n",
		start.Format(time.TimeOnly), len(rows), loaded.Round(time.Millisecond))
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows[:min(len(rows), shownRows)] {
		total := float64(number(row, "total_cents")) / 100
		fmt.Fprintf(columns, "  order %d\t%v\t%v\t%7.2f\n", number(row, "id"), row["customer"], row["status"], total)
	}
	return columns.Flush()
}

func showSales(ctx context.Context, catalog *rest.Catalog, out io.Writer) error {
	sales, err := catalog.LoadTable(ctx, table.Identifier{"live", viewName})
	if err != nil {
		return err
	}
	rows, err := reader.Rows(ctx, sales)
	if err != nil {
		return err
	}
	slices.SortFunc(rows, func(a, b reader.Row) int { return cmp.Compare(number(b, "cents"), number(a, "cents")) })

	fmt.Fprintf(out, "          The view live.%s has %d countries. The largest:\n", viewName, len(rows))
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows[:min(len(rows), shownRows)] {
		total := float64(number(row, "cents")) / 100
		fmt.Fprintf(columns, "  %v\t%d orders\t%10.2f\n", row["country"], number(row, "orders"), total)
	}
	return columns.Flush()
}
