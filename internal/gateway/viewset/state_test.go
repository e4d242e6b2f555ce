package viewset

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/config"
	"github.com/frazil-io/frazil/internal/view"
	"github.com/frazil-io/frazil/internal/view/registry"
)

func viewsReading(inputs map[string][]string) registry.Views {
	all := registry.Views{}
	for name, read := range inputs {
		all[name] = registry.View{Definition: view.Definition{Name: name}, Inputs: read}
	}
	return all
}

func stateOf(t *testing.T, text string, definitions registry.Views) *state {
	path, c := filepath.Join(t.TempDir(), "frazil.yaml"), &config.Config{}
	require.NoError(t, os.WriteFile(path, []byte("brokers: [a:9092]\nmask_key: 0123456789abcdef\n"+text), 0o600))
	require.NoError(t, kong.ApplyDefaults(c))
	require.NoError(t, c.Read(path))
	require.NoError(t, c.Check())
	st := &state{
		basis: basis{config: c, definitions: definitions, topics: map[string]string{"people": "crm.People"}},
		views: map[string]*definedView{},
	}
	for name := range definitions {
		st.add(name)
	}
	return st
}

func TestErasureAndMasksPassThroughViews(t *testing.T) {
	definitions := viewsReading(map[string][]string{
		"joined": {"orders", "people"}, "summed": {"joined"}, "quick": {"joined"}, "apart": {"parts"},
	})
	const settings = "tables:\n  crm.People: {erase_within: 16h}\n  orders: {erase_within: 32h}\n  quick: {erase_within: 1h}\n"
	before := stateOf(t, settings, definitions)
	for name, hours := range map[string]time.Duration{"joined": 12, "summed": 9, "quick": 1, "apart": 0} {
		require.Equal(t, hours*time.Hour, time.Duration(before.views[name].settings.EraseWithin), name)
	}
	after := stateOf(t, settings+"  'crm.*': {mask: {email: drop}}", definitions)
	for name, v := range before.views {
		require.Equal(t, name == "apart", v.revision == after.views[name].revision, name)
	}
}

func TestCyclesAreNamed(t *testing.T) {
	all := viewsReading(map[string][]string{"a": {"t", "b"}, "b": {"c"}, "c": {"a"}, "d": {"a", "b"}})
	require.ErrorContains(t, checkNoCycle(all, auth.Anyone(), "a"), "a reads b, which reads c, which reads a")
	require.NoError(t, checkNoCycle(all, auth.Anyone(), "d"))
	require.NotContains(t, checkNoCycle(all, auth.Caller{}, "a").Error(), "reads b")
	require.Len(t, stateOf(t, "", all).views, len(all))
}
