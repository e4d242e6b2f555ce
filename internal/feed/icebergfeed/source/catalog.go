package source

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go/catalog/rest"
)

const catalogTimeout = 30 * time.Second

// Catalog is an Iceberg REST catalog.
type Catalog struct {
	URL string
	// Options returns the client's options. It is called for each connection, so that it may read files.
	Options func() ([]rest.Option, error)
}

// load asks the catalog for a table, and for the credentials that read its files.
func (c Catalog) load(ctx context.Context, name []string) (*Table, error) {
	options, err := c.Options()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	vended := &vendedSettings{common: map[string]string{}}
	client, err := rest.NewCatalog(ctx, "start_from", c.URL, append(options, rest.WithTransportFactory(vended.connect))...)
	if err != nil {
		return nil, fmt.Errorf("connect to the catalog: %w", err)
	}
	defer client.Close()
	loaded, err := client.LoadTable(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("load it from the catalog: %w", err)
	}
	metadata := loaded.Metadata()
	return &Table{metadata: metadata, storage: newStorage(metadata.Location(), nil, vended)}, nil
}

// vendedSettings are what a catalog has said about reaching a table's files. The library gives those
// only to its own file systems, of which a process can have one for each scheme. So they are read from the answers.
type vendedSettings struct {
	common map[string]string
	scoped []scopedSettings
}

// scopedSettings apply to the files whose locations start with the prefix.
type scopedSettings struct {
	Prefix string            `json:"prefix"`
	Config map[string]string `json:"config"`
}

// connect is a rest.TransportFactory.
func (v *vendedSettings) connect(config *tls.Config) (http.RoundTripper, func()) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config}
	return settingsReader{transport, v}, transport.CloseIdleConnections
}

// settingsReader is a transport that takes the settings out of each answer.
type settingsReader struct {
	http.RoundTripper
	into *vendedSettings
}

func (r settingsReader) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.RoundTripper.RoundTrip(request)
	if err != nil || request.Method != http.MethodGet || response.StatusCode != http.StatusOK {
		return response, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	var answer struct {
		Defaults    map[string]string `json:"defaults"`
		Overrides   map[string]string `json:"overrides"`
		Config      map[string]string `json:"config"`
		Credentials []scopedSettings  `json:"storage-credentials"`
	}
	_ = json.Unmarshal(body, &answer) // The library reports an answer that is not valid.
	for _, settings := range []map[string]string{answer.Defaults, answer.Overrides, answer.Config} {
		maps.Copy(r.into.common, settings)
	}
	r.into.scoped = append(r.into.scoped, answer.Credentials...)
	slices.SortStableFunc(r.into.scoped, func(a, b scopedSettings) int { return len(b.Prefix) - len(a.Prefix) })
	copied := *response
	copied.Body = io.NopCloser(bytes.NewReader(body))
	return &copied, nil
}

// scopeOf returns the settings with the longest prefix of the location, if any. v may be nil.
func (v *vendedSettings) scopeOf(location string) scopedSettings {
	if v != nil {
		for _, scope := range v.scoped {
			if strings.HasPrefix(location, scope.Prefix) {
				return scope
			}
		}
	}
	return scopedSettings{}
}

// within returns all the settings that apply in a scope. v may be nil.
func (v *vendedSettings) within(scope scopedSettings) map[string]string {
	if v == nil {
		return nil
	}
	settings := maps.Clone(v.common)
	maps.Copy(settings, scope.Config)
	return settings
}
