package registries_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/decode/registries"
	"github.com/frazil-io/frazil/internal/decode/serde"
)

func TestAGlueEndpointMustBeAURL(t *testing.T) {
	_, err := registries.Open(registries.Options{GlueEndpoint: "glue:443"})
	require.ErrorContains(t, err, "--glue-endpoint")
}

func TestAURLThatServesAsGlueGetsNoOtherRequests(t *testing.T) {
	t.Setenv("AWS_ENDPOINT_URL", "")
	t.Setenv("AWS_ENDPOINT_URL_GLUE", "")
	for endpoint, alsoConfluent := range map[string]bool{"": false, "http://127.0.0.1:2": true} {
		clients, err := registries.Open(registries.Options{URL: "http://127.0.0.1:1", GlueEndpoint: endpoint})
		require.NoError(t, err)
		plain, withGlue := decode.Options{}, decode.Options{Settings: serde.Settings{RegistryKind: serde.RegistryGlue}}
		clients.Supply(&plain)
		clients.Supply(&withGlue)
		require.True(t, plain.Registry != nil && plain.Apicurio != nil && plain.Glue == nil && withGlue.Glue != nil)
		require.Equal(t, alsoConfluent, withGlue.Registry != nil)
	}
}
