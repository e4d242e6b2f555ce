// Package reader reads a gateway's tables as any engine would: over HTTP, with
// Apache's Iceberg library. The demo and the end-to-end tests use it.
package reader

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go/catalog/rest"
	"github.com/apache/iceberg-go/table"
)

// Row is a row as JSON would hold it, with its numbers exact.
type Row = map[string]any

type clientKey struct{}

// WithClient returns a context under which Open and Rows use the client, such as
// one that trusts a private authority. The library passes nothing else to its files.
func WithClient(ctx context.Context, client *http.Client) context.Context {
	return context.WithValue(ctx, clientKey{}, client)
}

func clientOf(ctx context.Context) *http.Client {
	client, _ := ctx.Value(clientKey{}).(*http.Client)
	return cmp.Or(client, http.DefaultClient)
}

// Open returns the catalog of the gateway at url.
func Open(ctx context.Context, url string, options ...rest.Option) (*rest.Catalog, error) {
	if transport := clientOf(ctx).Transport; transport != nil {
		options = append([]rest.Option{rest.WithCustomTransport(transport)}, options...)
	}
	return rest.NewCatalog(ctx, "frazil", url, options...)
}

// Rows returns the rows that a scan of the table finds.
func Rows(ctx context.Context, t *table.Table, options ...table.ScanOption) ([]Row, error) {
	_, batches, err := t.Scan(options...).ToArrowRecords(ctx)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	for batch, err := range batches {
		if err == nil {
			err = array.RecordToJSON(batch, &text)
		}
		if err != nil {
			return nil, err
		}
	}
	var rows []Row
	lines := json.NewDecoder(&text)
	lines.UseNumber()
	for lines.More() {
		var row Row
		if err := lines.Decode(&row); err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}
