package serve_test

import (
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/read/inspect"
	"github.com/frazil-io/frazil/internal/serve/api"
	"github.com/frazil-io/frazil/internal/status"
)

// The end-to-end tests hold real answers against the same description.
func TestOpenAPIHasEveryRouteAndMember(t *testing.T) {
	g := newGateway(t)
	spec, err := openapi3.NewLoader().LoadFromData(g.as(anonymous, http.MethodGet, "/api/v1/openapi.json", "").body)
	require.NoError(t, err)
	require.NoError(t, spec.Validate(t.Context()))

	var described []string
	for path, item := range spec.Paths.Map() {
		for method := range item.Operations() {
			described = append(described, method+" /api/v1"+path)
		}
	}
	served := slices.DeleteFunc(g.routes.Load().Patterns(), func(pattern string) bool { return !strings.Contains(pattern, " /api/v1/") })
	require.ElementsMatch(t, served, described)

	var check func(of reflect.Type)
	check = func(of reflect.Type) {
		for of.Kind() == reflect.Slice || of.Kind() == reflect.Pointer {
			of = of.Elem()
		}
		if of.Kind() != reflect.Struct || !strings.Contains(of.PkgPath(), "/frazil/internal/") {
			return
		}
		var members, required []string
		for _, f := range reflect.VisibleFields(of) {
			name, optional := strings.CutSuffix(f.Tag.Get("json"), ",omitzero")
			if !f.Anonymous {
				members = append(members, name)
				if !optional {
					required = append(required, name)
				}
				check(f.Type)
			}
		}
		require.Contains(t, spec.Components.Schemas, of.Name())
		schema := spec.Components.Schemas[of.Name()].Value
		require.ElementsMatch(t, members, slices.Collect(maps.Keys(schema.Properties)), of.Name())
		require.ElementsMatch(t, required, schema.Required, of.Name())
	}
	for _, body := range []any{
		api.Problem{}, api.Gateway{}, status.Tables{}, status.Verdict{}, api.Lookup{}, api.Found{}, api.Mark{}, api.Query{},
		api.Column{}, inspect.Stats{}, inspect.Schema{}, inspect.Sample{}, inspect.History{}, inspect.Snapshots{}, inspect.Chunks{},
		api.SignOut{}, status.Reload{}, status.Correction{}, status.Retry{},
	} {
		check(reflect.TypeOf(body))
	}
}
