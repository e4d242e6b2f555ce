package serve_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go/catalog/rest"
	icebergio "github.com/apache/iceberg-go/io"
	icebergtable "github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/table"
)

// endpoint gives iceberg-go the files from the endpoint that a loadTable reply names,
// without the cloud SDK that its own S3 support takes to build.
type endpoint string

func init() {
	icebergio.Register("s3", func(_ context.Context, _ *url.URL, settings map[string]string) (icebergio.IO, error) {
		return endpoint(settings["s3.endpoint"]), nil
	})
}

func (e endpoint) Open(name string) (icebergio.File, error) {
	r, err := fetch(http.MethodGet, string(e)+objectPath(name))
	if err != nil || r.status != http.StatusOK {
		return nil, errors.Join(err, fmt.Errorf("%s: %w: %s", name, fs.ErrNotExist, r.body))
	}
	f, err := fstest.MapFS{"f": {Data: r.body}}.Open("f")
	return f.(icebergio.File), err
}

func (endpoint) Remove(string) error { return errors.ErrUnsupported }

// objectPath returns the path of an s3:// URL on the endpoint.
func objectPath(location string) string { return strings.TrimPrefix(location, "s3:/") }

type response struct {
	status int
	header http.Header
	body   []byte
}

// fetch makes a request with the headers, given as keys and values in turn.
func fetch(method, url string, header ...string) (response, error) {
	request, err := http.NewRequestWithContext(context.Background(), method, url, nil)
	if err != nil {
		return response{}, err
	}
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return response{}, err
	}
	body, err := io.ReadAll(reply.Body)
	return response{reply.StatusCode, reply.Header, body}, errors.Join(err, reply.Body.Close())
}

func (g *gateway) do(method, path string, header ...string) response {
	r, err := fetch(method, g.url+path, header...)
	require.NoError(g.tb, err)
	return r
}

func (g *gateway) get(path string, header ...string) response {
	return g.do(http.MethodGet, path, header...)
}

// loadReply is a loadTable reply before a client has interpreted it.
type loadReply struct {
	Location string            `json:"metadata-location"`
	Metadata json.RawMessage   `json:"metadata"`
	Config   map[string]string `json:"config"`
}

func (g *gateway) loadRaw(path string, header ...string) (reply loadReply, metadata icebergtable.Metadata) {
	r := g.get(path, header...)
	require.Equal(g.tb, http.StatusOK, r.status, string(r.body))
	require.NoError(g.tb, json.Unmarshal(r.body, &reply))
	metadata, err := icebergtable.ParseMetadata(bytes.NewReader(reply.Metadata))
	require.NoError(g.tb, err)
	return reply, metadata
}

func (g *gateway) catalog(warehouse string) *rest.Catalog {
	c, err := rest.NewCatalog(g.tb.Context(), "frazil", g.url, rest.WithWarehouseLocation(warehouse))
	require.NoError(g.tb, err)
	return c
}

func (g *gateway) load(warehouse string, namespace table.Namespace) *icebergtable.Table {
	loaded, err := g.catalog(warehouse).LoadTable(g.tb.Context(), []string{namespace.String(), "orders"})
	require.NoError(g.tb, err)
	return loaded
}

// scanJSON returns the rows of a scan, each as JSON.
func scanJSON(tb testing.TB, t *icebergtable.Table, options ...icebergtable.ScanOption) []string {
	_, batches, err := t.Scan(options...).ToArrowRecords(tb.Context())
	require.NoError(tb, err)
	var out bytes.Buffer
	for batch, err := range batches {
		require.NoError(tb, err)
		require.NoError(tb, array.RecordToJSON(batch, &out))
	}
	return strings.FieldsFunc(out.String(), func(r rune) bool { return r == '\n' })
}

// scan returns the rows of a scan as the model formats them.
func scan(tb testing.TB, t *icebergtable.Table, options ...icebergtable.ScanOption) (rows []string) {
	options = append(options, icebergtable.WithSelectedFields("_kafka_offset", "_kafka_key"))
	_, batches, err := t.Scan(options...).ToArrowRecords(tb.Context())
	require.NoError(tb, err)
	for batch, err := range batches {
		require.NoError(tb, err)
		for i := range int(batch.NumRows()) {
			rows = append(rows, batch.Column(1).ValueStr(i)+"@"+batch.Column(0).ValueStr(i))
		}
	}
	slices.Sort(rows)
	return rows
}

var warehouses = []string{"v2", "v3"}

// everyTable calls check with each namespace in each version of the format.
func (g *gateway) everyTable(check func(table.Namespace, *icebergtable.Table)) {
	for _, warehouse := range warehouses {
		for namespace := range table.Namespace(table.Namespaces) {
			check(namespace, g.load(warehouse, namespace))
		}
	}
}
