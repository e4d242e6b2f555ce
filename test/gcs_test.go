package test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// fakeGCS answers the calls of Google's client for one bucket named box, and objects of up to one part.
type fakeGCS struct {
	mu      sync.Mutex
	objects map[string][]byte
	// forbidden is a method that gets 403 for Parquet files, as under a hold or a lapsed right.
	forbidden string
}

func (f *fakeGCS) forbid(method string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.forbidden = method
}

func (f *fakeGCS) holds(text string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, contents := range f.objects {
		if bytes.Contains(contents, []byte(text)) {
			return true
		}
	}
	return false
}

func (f *fakeGCS) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	refuse := func(status int) {
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"error": {"code": %d, "message": %q}}`, status, http.StatusText(status))
	}
	key := strings.TrimPrefix(strings.TrimPrefix(r.URL.Path, "/storage/v1/b/box/o/"), "/box/")
	if r.Method == http.MethodPost {
		key = r.URL.Query().Get("name")
	}
	contents, exists := f.objects[key]
	switch {
	case r.Method == f.forbidden && strings.HasSuffix(key, ".parquet"):
		refuse(http.StatusForbidden)
	case r.Method == http.MethodPost && exists && r.URL.Query().Get("ifGenerationMatch") == "0":
		refuse(http.StatusPreconditionFailed)
	case r.Method == http.MethodPost:
		f.objects[key] = uploaded(r)
		fmt.Fprint(w, "{}")
	case r.URL.Path == "/storage/v1/b/box/o":
		var items []map[string]string
		for key, contents := range f.objects {
			if path.Dir(key)+"/" == r.FormValue("prefix") {
				items = append(items, map[string]string{"name": key, "size": fmt.Sprint(len(contents))})
			}
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"items": items})
	case !exists:
		refuse(http.StatusNotFound)
	case r.Method == http.MethodDelete:
		delete(f.objects, key)
		w.WriteHeader(http.StatusNoContent)
	default:
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(contents))
	}
}

// uploaded returns the last part of an upload. The first describes the object.
func uploaded(r *http.Request) (contents []byte) {
	_, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	parts := multipart.NewReader(r.Body, params["boundary"])
	for {
		part, err := parts.NextPart()
		if err != nil {
			return contents
		}
		contents, _ = io.ReadAll(part)
	}
}

func TestA403OfGCSIsNeitherAnErasureNorALoss(t *testing.T) {
	t.Parallel()
	const secret = "ZqXjVkWp"
	b, store := newBroker(t), &fakeGCS{objects: map[string][]byte{}, forbidden: http.MethodDelete}
	server := httptest.NewServer(store)
	t.Cleanup(server.Close)
	b.topic("t", 1, compacted)
	g := stoppedGateway(t, b, "erase_within: 4s", "--lake", "gs://box/lake", "--cache-size", "1")
	g.env = []string{"STORAGE_EMULATOR_HOST=" + server.Listener.Addr().String()} // so the driver seeks no credentials
	g.start()
	b.produce(record("t", "a", `{"name": "`+secret+`"}`), record("t", "b", `{"name": "stays"}`))
	g.mustRun("roll", "t")
	b.produce(record("t", "a", ""))
	g.load("live.t")
	eventually(t, "the refusal shows", func() bool {
		s := g.status("t")
		return s.EraseOverdue && strings.Contains(s.Lake.Error, "cannot remove") && strings.Contains(s.Lake.Error, "403")
	})
	require.True(t, store.holds(secret))

	store.forbid("")
	eventually(t, "the row has left the lake", func() bool {
		s := g.status("t")
		return !store.holds(secret) && !s.EraseOverdue && s.Lake.Error == ""
	})

	store.forbid(http.MethodGet)
	response, body := g.get("/api/v1/tables/t/stats")
	require.Equal(t, http.StatusServiceUnavailable, response.StatusCode, body)
	require.NotContains(t, body+fmt.Sprint(g.status("t").Warnings), "rebuild")
}
