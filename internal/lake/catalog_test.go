package lake_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/apache/iceberg-go"
	icebergtable "github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/publish"
)

// oldCatalog is a REST catalog of one table. As Java's did before Iceberg 1.9,
// it refuses an update that removes any other number of snapshots than one.
type oldCatalog struct {
	mu          sync.Mutex
	metadata    icebergtable.Metadata
	unavailable bool
}

func (c *oldCatalog) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var err error
	status := http.StatusBadRequest
	switch {
	case c.unavailable:
		status, err = http.StatusForbidden, errors.New("not now")
	case !strings.Contains(r.URL.Path, "/tables"):
		_, _ = w.Write([]byte(`{"namespace": ["live"]}`))
		return
	case r.Method == http.MethodGet && c.metadata == nil:
		status, err = http.StatusNotFound, errors.New("no such table")
	case r.Method == http.MethodGet:
	case strings.HasSuffix(r.URL.Path, "/tables"):
		err = c.create(r)
	default:
		err = c.commit(r)
	}
	if err != nil {
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"error": {"message": %q, "type": "Exception", "code": %d}}`, err, status)
		return
	}
	_ = json.NewEncoder(w).Encode(map[string]any{
		"metadata-location": c.metadata.Location() + "/m.json", "metadata": c.metadata,
	})
}

func (c *oldCatalog) create(r *http.Request) (err error) {
	var request struct {
		Schema     *iceberg.Schema
		Location   string
		Properties iceberg.Properties
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return err
	}
	c.metadata, err = icebergtable.NewMetadata(
		request.Schema, iceberg.UnpartitionedSpec, icebergtable.UnsortedSortOrder, request.Location, request.Properties)
	return err
}

func (c *oldCatalog) commit(r *http.Request) error {
	var request struct{ Updates icebergtable.Updates }
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return err
	}
	builder, err := icebergtable.MetadataBuilderFromBase(c.metadata, "")
	if err != nil {
		return err
	}
	for _, update := range request.Updates {
		var removal struct {
			IDs []int64 `json:"snapshot-ids"`
		}
		text, _ := json.Marshal(update)
		if json.Unmarshal(text, &removal) == nil && removal.IDs != nil && len(removal.IDs) != 1 {
			return fmt.Errorf("expected one value but received: %v", removal.IDs)
		}
		if err := update.Apply(builder); err != nil {
			return err
		}
	}
	built, err := builder.Build()
	if err == nil {
		c.metadata = built
	}
	return err
}

func TestACatalogGetsEverySnapshotAndLosesThemOneAtATime(t *testing.T) {
	for seed, format := range map[uint64]publish.Format{0: publish.V2, 2: publish.V3} {
		t.Run(string(format), func(t *testing.T) {
			catalog, s := &oldCatalog{}, newSimulation(t, seed)
			server := httptest.NewServer(catalog)
			defer server.Close()
			s.catalog = publish.NewCatalog(publish.CatalogOptions{URL: server.URL})
			s.restart()
			s.roll()

			catalog.unavailable = true
			for range 3 {
				s.work()
				require.ErrorContains(t, s.owner.Roll(t.Context(), s.table), "not now")
			}
			catalog.unavailable = false
			s.roll()
			require.Len(t, catalog.metadata.Snapshots(), 4)
			for _, snapshot := range catalog.metadata.Snapshots() {
				s.checkChanges(catalog.metadata, &snapshot)
			}

			s.clock = s.clock.Add(2 * history)
			s.roll()
			require.Len(t, catalog.metadata.Snapshots(), 1)
			require.Equal(t, s.load("live").CurrentSnapshot().SnapshotID, catalog.metadata.CurrentSnapshot().SnapshotID)
		})
	}
}
