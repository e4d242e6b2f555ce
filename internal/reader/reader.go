// Package reader reads a gateway's tables as any engine would: over HTTP, with
// Apache's Iceberg library. The demo and the end-to-end tests use it.
package reader

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go/catalog/rest"
	"github.com/apache/iceberg-go/table"
)

// Row is a row as JSON would hold it, with its numbers exact.
type Row = map[string]any

// Open returns the catalog of the gateway at url.
func Open(ctx context.Context, url string, options ...rest.Option) (*rest.Catalog, error) {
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
