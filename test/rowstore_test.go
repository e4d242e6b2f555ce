package test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/status"
)

func (g *gateway) rowFiles() []string {
	paths, err := filepath.Glob(g.path("data", "tables", "t", "*.rows"))
	require.NoError(g.t, err)
	return paths
}

// rowStoreHas reports whether a file of the row store has the text, which nothing before it may resemble.
func (g *gateway) rowStoreHas(text string) bool {
	return slices.ContainsFunc(g.rowFiles(), func(path string) bool {
		contents, _ := os.ReadFile(path) // maintenance may have removed it
		return bytes.Contains(contents, []byte(text))
	})
}

// newRowStoreGateway returns a gateway whose table has a row store, with private in the row of key 0.
func newRowStoreGateway(t *testing.T, config string) (*broker, *gateway) {
	b := newBroker(t)
	b.topic("t", 1, compacted)
	b.produce(record("t", `{"id": 0}`, fmt.Sprintf(`{"note": %q}`, private)))
	for id := 1; id < 10; id++ {
		b.produce(record("t", fmt.Sprintf(`{"id": %d}`, id), `{"note": "public"}`))
	}
	g := newGateway(t, b, config)
	g.load("live.t")
	require.Empty(t, g.rowFiles())
	require.Equal(t, []string{`{"note":"public","id":1}`}, g.lookup("t", "1"))
	eventually(t, "the row store is built", func() bool { return g.rowStoreHas(private) })
	return b, g
}

func TestTheRowStoreThroughARestartDamageAndANewMask(t *testing.T) {
	t.Parallel()
	_, g := newRowStoreGateway(t, "")
	want, built := []string{fmt.Sprintf(`{"note":%q,"id":0}`, private)}, g.rowFiles()
	g.kill()
	g.start()
	require.Equal(t, want, g.lookup("t", "0"))
	require.Equal(t, built, g.rowFiles())

	g.stop()
	contents, err := os.ReadFile(built[0])
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(built[0], bytes.Replace(contents, []byte("ana@"), []byte("eve@"), 1), 0o600))
	g.start()
	require.Equal(t, want, g.lookup("t", "0"))
	require.NoFileExists(t, built[0])
	eventually(t, "the row store is built again", func() bool { return g.rowStoreHas(private) })

	g.stop()
	g.configure(masked)
	g.start()
	g.await("t", status.Settings)
	g.mustRun("rebuild", "t")
	require.False(t, g.rowStoreHas(private))
	require.NotContains(t, g.lookup("t", "0")[0], private)
}

func TestEraseWithinReachesTheRowStore(t *testing.T) {
	t.Parallel()
	b, g := newRowStoreGateway(t, "erase_within: 2s")
	b.produce(record("t", `{"id": 0}`, ""))
	require.Equal(t, []string{"null"}, g.lookup("t", "0"))
	eventually(t, "the row store has lost only that row", func() bool {
		return !g.rowStoreHas(private) && g.rowStoreHas("public")
	})
}
