package serve_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	icebergcatalog "github.com/apache/iceberg-go/catalog"
	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/table"
)

const liveOrders = "/v1/namespaces/live/tables/orders"

func TestListing(t *testing.T) {
	g := newGateway(t)
	for path, want := range map[string]string{
		"/v1/namespaces?pageToken=":     `{"namespaces":[["live"],["log"],["deleted"],["rejected"]]}`,
		"/v1/v3/namespaces?parent=live": `{"namespaces":[]}`,
		"/v1/namespaces/log":            `{"namespace":["log"],"properties":{}}`,
		"/v1/v2/namespaces/LOG/tables":  `{"identifiers":[{"namespace":["log"],"name":"orders"}]}`,
	} {
		require.JSONEq(t, want, string(g.get(path).body), path)
	}
	for path, want := range map[string]int{
		"/v1/namespaces/live":               http.StatusNoContent,
		"/v1/namespaces/main":               http.StatusNotFound,
		"/v1/namespaces/live/tables/ORDERS": http.StatusNoContent,
		"/v1/namespaces/live/tables/other":  http.StatusNotFound,
		"/v1/namespaces/main/tables/orders": http.StatusNotFound,
	} {
		require.Equal(t, want, g.do(http.MethodHead, path).status, path)
	}
	require.Equal(t, http.StatusNoContent, g.do(http.MethodPost, liveOrders+"/metrics").status)
}

func TestTheWarehouseChoosesTheVersion(t *testing.T) {
	g := newGateway(t)
	for warehouse, want := range map[string]int{"": 2, "v2": 2, "v3": 3, "V3": 3, "v3-exact": 3, "s3://anything": 2} {
		require.Equal(t, want, g.load(warehouse, table.Live).Metadata().Version(), warehouse)
	}
	require.NotEqual(t, g.load("v2", table.Live).Metadata().TableUUID(), g.load("v2", table.Log).Metadata().TableUUID())
}

func requireFailure(t *testing.T, r response, status int, typ, message string) {
	t.Helper()
	var body struct {
		Error struct {
			Message, Type string
			Code          int
		}
	}
	require.NoError(t, json.Unmarshal(r.body, &body), string(r.body))
	require.Equal(t, status, r.status)
	require.Equal(t, status, body.Error.Code)
	require.Equal(t, typ, body.Error.Type)
	require.Contains(t, body.Error.Message, message)
}

func TestCatalogErrors(t *testing.T) {
	g := newGateway(t)
	requireFailure(t, g.get("/v1/namespaces/live/tables/other"), 404, "NoSuchTableException", "live.other")
	requireFailure(t, g.get("/v1/namespaces/live/tables/other/credentials"), 404, "NoSuchTableException", "live.other")
	requireFailure(t, g.get("/v1/namespaces/live%1Forders/tables/snapshots"), 404, "NoSuchTableException", "snapshots")
	requireFailure(t, g.get("/v1/namespaces/main/tables"), 404, "NoSuchNamespaceException", "live, log")
	requireFailure(t, g.get("/v1/namespaces?parent=main"), 404, "NoSuchNamespaceException", "main")
	requireFailure(t, g.get("/v1/v4/namespaces"), 404, "NotFoundException", "/v1/v4/namespaces")

	g.loadErr = fmt.Errorf("%w: 40%% read", table.ErrNotReady)
	r := g.get(liveOrders)
	requireFailure(t, r, 503, "ServiceUnavailableException", "40% read")
	require.Equal(t, "1", r.header.Get("Retry-After"))
	require.Equal(t, http.StatusNoContent, g.do(http.MethodHead, liveOrders).status)

	g.loadErr = errors.New("the disk failed")
	requireFailure(t, g.get(liveOrders), 500, "InternalServerError", "the disk failed")
}

func TestAClientsWritesAreRefusedAsReadOnly(t *testing.T) {
	g := newGateway(t)
	client, orders := g.catalog("v3"), []string{"live", "orders"}
	_, createErr := client.CreateTable(t.Context(), []string{"live", "new"}, iceberg.NewSchema(0))
	_, renameErr := client.RenameTable(t.Context(), orders, []string{"live", "new"})
	for _, err := range []error{
		createErr, renameErr, client.DropTable(t.Context(), orders), client.CreateNamespace(t.Context(), []string{"new"}, nil),
	} {
		require.ErrorContains(t, err, "read-only")
	}
	_, err := client.LoadTable(t.Context(), []string{"live", "new"})
	require.ErrorIs(t, err, icebergcatalog.ErrNoSuchTable)
}

func TestTheVendedEndpoint(t *testing.T) {
	g := newGateway(t)
	reply, _ := g.loadRaw(liveOrders)
	require.Equal(t, g.url, reply.Config["s3.endpoint"])
	reply, _ = g.loadRaw(liveOrders, "User-Agent", "ClickHouse/26.11.1.1")
	require.Equal(t, g.url+"/", reply.Config["s3.endpoint"])

	reply, _ = g.loadRaw(liveOrders, "User-Agent", "ClickHouse/26.11.1")
	require.Equal(t, g.url+"/", reply.Config["s3.endpoint"])

	g.serve(ampleCache, "https://frazil.example/")
	reply, metadata := g.loadRaw(liveOrders)
	require.Equal(t, "https://frazil.example", reply.Config["s3.endpoint"])

	var renewed struct {
		Credentials []struct {
			Prefix string
			Config map[string]string
		} `json:"storage-credentials"`
	}
	require.NoError(t, json.Unmarshal(g.get(liveOrders+"/credentials").body, &renewed))
	require.Len(t, renewed.Credentials, 1)
	require.Equal(t, metadata.Location(), renewed.Credentials[0].Prefix)
	require.Subset(t, renewed.Credentials[0].Config, reply.Config)
	require.Contains(t, renewed.Credentials[0].Config, "s3.session-token-expires-at-ms")
}

func TestRefsListsOnlyTheCurrentSnapshot(t *testing.T) {
	g := newGateway(t)
	g.commit(upserts(0, 3))
	_, metadata := g.loadRaw(liveOrders + "?snapshots=refs")
	require.Len(t, metadata.Snapshots(), 1)
	summary := metadata.CurrentSnapshot().Summary.Properties
	require.Equal(t, "shop.orders", summary["kafka.topic"])
	require.JSONEq(t, `{"0":3,"1":0}`, summary["kafka.offsets"])
}

func TestStaleAndIncompleteShowAsProperties(t *testing.T) {
	g := newGateway(t)
	fresh, metadata := g.loadRaw(liveOrders)
	require.Equal(t, iceberg.Properties{"kafka.topic": "shop.orders"}, metadata.Properties())
	require.Equal(t, []byte(fresh.Metadata), g.get(objectPath(fresh.Location)).body)

	g.stale = `Kafka is "down"`
	stale, metadata := g.loadRaw(liveOrders)
	require.NotEqual(t, fresh.Location, stale.Location)
	require.Equal(t, "true", metadata.Properties()["frazil.stale"])
	require.Equal(t, g.stale, metadata.Properties()["frazil.stale-reason"])
	file := string(g.get(objectPath(stale.Location)).body)
	require.Contains(t, file, `"frazil.stale":"true"`)
	require.NotContains(t, file, "stale-reason")

	g.writer.Progress.Gaps = []string{"partition 0 lost offsets 3 to 9"}
	g.commit()
	_, metadata = g.loadRaw(liveOrders)
	require.Equal(t, "true", metadata.Properties()["frazil.incomplete"])
}

func TestOnlyDuckDBGetsABackdatedLog(t *testing.T) {
	g := newGateway(t)
	g.wait(time.Hour) // the commit comes after the request, as a barrier's does
	current := g.commit(upserts(0, 1))
	becameCurrent := func(path, agent string) (millis int64) {
		_, metadata := g.loadRaw(path, "User-Agent", agent)
		for e := range metadata.SnapshotLogs() {
			millis = e.TimestampMs
		}
		return millis
	}
	const duckDB = "duckdb/v1.5.5(linux_amd64) python/3.11"
	require.Equal(t, current.Millis, becameCurrent(liveOrders, "PyIceberg/0.12.0"))
	require.Equal(t, current.Millis, becameCurrent("/v1/v2-exact/namespaces/live/tables/orders", duckDB))
	require.Less(t, becameCurrent(liveOrders, duckDB), current.Millis-time.Hour.Milliseconds())
}
