package verify_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/table/tabletest"
)

func TestAVerifyOutlastsItsSnapshot(t *testing.T) {
	records := []tabletest.Record{{Key: "a", Value: `{"n": 1}`}, {Key: "b", Value: `{"n": 2}`}}
	source := tabletest.New(t, decode.Options{})
	source.Commit(records...)
	loaded, err := source.Load(t.Context(), tabletest.Name)
	require.NoError(t, err)
	defer loaded.Release()

	source.Commit(tabletest.Record{Key: "a"}, tabletest.Record{Key: "b"})
	source.ExpireAll()
	require.Empty(t, compareLeased(t, loaded.Lease, records))
	records[1].Value = `{"n": 3}`
	require.Contains(t, compareLeased(t, loaded.Lease, records), "is not what that record holds")
}
