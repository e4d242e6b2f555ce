package serve_test

import (
	"encoding/xml"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/table"
)

// withOneChunk returns a gateway whose chunk 1 has a row that commit 3 superseded,
// and the path of its live namespace.
func withOneChunk(t *testing.T) (*gateway, string) {
	g := newGateway(t)
	g.commit(upserts(0, 10))
	g.commit(deletes(0, 1))
	return g, objectPath(g.load("v2", table.Live).Location())
}

func requireS3Error(t *testing.T, r response, status int, code, message string) {
	t.Helper()
	var body struct{ Code, Message string }
	require.NoError(t, xml.Unmarshal(r.body, &body), string(r.body))
	require.Equal(t, status, r.status)
	require.Equal(t, code, body.Code)
	require.Contains(t, body.Message, message)
}

func TestRanges(t *testing.T) {
	g, live := withOneChunk(t)
	for _, path := range []string{live + "/data/1.parquet", live + "/metadata/r1-snap-3.avro"} {
		whole := g.get(path)
		size := len(whole.body)
		const huge = "99999999999999999999999"
		for header, want := range map[string][2]int{
			"0-0": {0, 1}, "4-11": {4, 12}, "10-": {10, size}, "-8": {size - 8, size},
			"-" + huge: {0, size}, "5-" + huge: {5, size}, fmt.Sprint(size-1, "-", size): {size - 1, size},
		} {
			r := g.get(path, "Range", "bytes="+header)
			require.Equal(t, http.StatusPartialContent, r.status, header)
			require.Equal(t, whole.body[want[0]:want[1]], r.body, header)
			require.Equal(t, fmt.Sprintf("bytes %d-%d/%d", want[0], want[1]-1, size), r.header.Get("Content-Range"))
			require.Equal(t, whole.header.Get("ETag"), r.header.Get("ETag"))
		}
		for _, ignored := range []string{"bytes=9-2", "bytes=-", "bytes=--1", "bytes=+1-2", "bytes=0-1,4-5", "bytes=a-", "rows=0-1", "bytes=7"} {
			r := g.get(path, "Range", ignored)
			require.Equal(t, http.StatusOK, r.status, ignored)
			require.Equal(t, whole.body, r.body, ignored)
		}
		for _, outside := range []string{fmt.Sprint(size, "-"), "-0", huge + "-", huge + "-" + huge} {
			requireS3Error(t, g.get(path, "Range", "bytes="+outside), 416, "InvalidRange", strconv.Itoa(size))
		}
	}
}

func TestHeadAndConditions(t *testing.T) {
	g, live := withOneChunk(t)
	path := live + "/data/1-r1-deletes-3.parquet"
	head, whole := g.do(http.MethodHead, path), g.get(path)
	etag := whole.header.Get("ETag")
	require.Equal(t, strconv.Itoa(len(whole.body)), head.header.Get("Content-Length"))
	_, err := http.ParseTime(head.header.Get("Last-Modified"))
	require.NoError(t, err)

	g.restart(0)
	require.Equal(t, http.StatusOK, g.get(path, "If-Match", etag).status)
	require.Equal(t, http.StatusNotModified, g.get(path, "If-None-Match", etag).status)
	requireS3Error(t, g.get(live+"/data/1.parquet", "If-Match", etag), 412, "PreconditionFailed", "ETag")
	require.Equal(t, "us-east-1", g.do(http.MethodHead, "/"+bucket).header.Get("X-Amz-Bucket-Region"))
}

func TestPathsThatNameNothing(t *testing.T) {
	g, live := withOneChunk(t)
	other := func(old, replacement string) string { return strings.Replace(live, old, replacement, 1) }
	for _, path := range []string{
		live, live + "/", live + "/data/", live + "/data/1.parquet/", live + "/data/1.parquet%00",
		live + "/data/01.parquet", live + "/data/+1.parquet", live + "/data/9.parquet",
		live + "/data/99999999999999999999999.parquet",
		live + "/data/2.parquet", // a chunk of deletes
		live + "/data/..%2F..%2F..%2Ffrazil.json", live + "/%2e%2e/v2/data/1.parquet",
		live + "/data/1-r1-deletes-2.parquet", live + "/data/1-r1-deletes-0.parquet", live + "/data/1-r1-deletes-3.puffin",
		live + "/metadata/r0-snap-3.avro", live + "/metadata/r1-snap-0.avro", live + "/metadata/r1-snap-4.avro",
		live + "/metadata/r1-snap-281474976710659.avro", // commit 3 of another epoch
		live + "/metadata/r1-snap-18446744073709551615.avro",
		live + "/metadata/r1-data-0-3.avro", live + "/metadata/r1-data-1-2.avro", live + "/metadata/r1-data-7-2.avro",
		live + "/metadata/r1-deletes-0-2.avro", live + "/metadata/0-r1-0.metadata.json", live + "/metadata/2-r1-3.metadata.json",
		other("/orders/", "/other/") + "/data/1.parquet", other(g.table.UUID()[:8], "00000000") + "/data/1.parquet",
		other("/live/", "/rejected/") + "/data/1.parquet", other("/live/", "/main/") + "/data/1.parquet",
		other("/v2", "/v4") + "/data/1.parquet",
	} {
		t.Log(path)
		requireS3Error(t, g.get(path), 404, "NoSuchKey", "No such file")
	}
	requireS3Error(t, g.get("/"+bucket+"?list-type=2"), 403, "AccessDenied", "cannot be listed")
}

func TestS3WritesAreRefused(t *testing.T) {
	g, live := withOneChunk(t)
	for _, method := range []string{http.MethodPut, http.MethodPost, http.MethodDelete} {
		requireS3Error(t, g.do(method, live+"/data/1.parquet"), 403, "AccessDenied", "read-only")
		requireS3Error(t, g.do(method, "/"+bucket+"?delete"), 403, "AccessDenied", "read-only")
	}
}

func TestADamagedChunkIsNamed(t *testing.T) {
	g, live := withOneChunk(t)
	require.NoError(t, g.table.WriteCheckpoint(t.Context()))
	files, err := filepath.Glob(filepath.Join(g.dir, "tables", "orders", "*1.parquet"))
	require.NoError(t, err)
	require.Len(t, files, 1)
	require.NoError(t, os.Truncate(files[0], 100))
	require.Error(t, g.table.CheckChunk(t.Context(), 1)) // as a process does before its first use
	requireS3Error(t, g.get(live+"/data/1.parquet"), 500, "InternalError", files[0])
}
