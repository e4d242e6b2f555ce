package objects_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/iceberg"
	"github.com/frazil-io/frazil/internal/serve/objects"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/tabletest"
)

// A manifest has the least and the greatest value of each column.
func TestAManifestFromBeforeANewMaskIsNotServedFromTheCache(t *testing.T) {
	source := tabletest.New(t, decode.Options{})
	source.Commit(tabletest.Record{Key: "k", Value: `{"card": "secret"}`})
	reader, _ := source.Table(tabletest.Name)
	store := objects.New(source, "bucket", 1<<20)
	manifest := iceberg.File{Kind: iceberg.DataManifest, Commit: reader.Head().ID}
	key := strings.TrimPrefix(store.Iceberg(reader.ID(), table.Live, iceberg.V2).URL(manifest), "s3://bucket/")
	object, err := store.Open(t.Context(), key)
	require.NoError(t, err)
	require.NoError(t, object.Close())

	source.ChangeMask()
	_, err = store.Open(t.Context(), key)
	require.ErrorIs(t, err, objects.ErrNoObject)
}
