// Package apicurio reads records in the framings of Apicurio Registry's own serializers, versions 2 and 3.
package apicurio

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/frazil-io/frazil/internal/decode/avro"
	"github.com/frazil-io/frazil/internal/decode/confluent"
	"github.com/frazil-io/frazil/internal/decode/jsonschema"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/decode/protobuf"
	"github.com/frazil-io/frazil/internal/decode/registry"
)

// Registry finds the plans of records. It is safe for concurrent use.
type Registry struct {
	client *client
	// confluent is the same server, by Confluent's API.
	confluent *confluent.Registry
	schemas   *registry.Cache
	onlyAPI   atomic.Bool
}

// New returns a registry, and sends no request. The URL may point to the server, to its own API, or to its API for
// Confluent's clients. sameServer is a client of that URL. It is asked if the server turns out not to be Apicurio,
// and then has only one series of ids.
func New(o registry.Options, sameServer *confluent.Registry) (*Registry, error) {
	c, err := newClient(o)
	if err != nil {
		return nil, err
	}
	r := &Registry{client: c, confluent: sameServer}
	r.schemas = registry.NewCache(r.compile, c.http.Reconnect, o.MaxLag)
	r.onlyAPI.Store(c.named == ownAPI)
	return r, nil
}

// UseCredentials is as in registry.Client. The schemas that have been fetched are kept.
func (r *Registry) UseCredentials(o registry.Options) { r.client.http.UseCredentials(o) }

// IsOnlyAPI reports whether the URL is known not to serve Confluent's API, so that ids of 4 bytes are for r too.
func (r *Registry) IsOnlyAPI() bool { return r.onlyAPI.Load() }

// IsKnown reports whether the server has shown itself to be Apicurio, or the URL says so.
func (r *Registry) IsKnown() bool { return r.client.named != noAPI || r.client.answered.Load() }

// PlanInstead is Plan for an id of 4 bytes, after Confluent's API was not found. outage is the error of that
// attempt, and is returned unless the server is Apicurio.
func (r *Registry) PlanInstead(
	ctx context.Context, c *registry.Cursor, f Frame, timestampMillis int64, outage error,
) (p *plan.Plan, payload []byte, err error) {
	if r.client.named == compatibleAPI { // Its ids may be of either kind, so it must answer for them itself.
		return nil, nil, outage
	}
	p, payload, err = r.Plan(ctx, c, f, timestampMillis)
	if r.client.answered.Load() {
		r.onlyAPI.Store(true)
	}
	return p, payload, err
}

// Plan returns the plan for a record's key or value, and the bytes that it reads.
// If the registry does not know the id, Plan may wait for up to MaxLag in case it learns of it.
func (r *Registry) Plan(
	ctx context.Context, c *registry.Cursor, f Frame, timestampMillis int64,
) (p *plan.Plan, payload []byte, err error) {
	found, err := r.schemas.Find(ctx, c, f.id, timestampMillis)
	if err != nil {
		return nil, nil, err
	}
	p, payload = found.Plan, f.payload
	switch {
	case found.Messages != nil && found.Messages.HasPrefix(payload):
		p, payload, err = found.Messages.PlanByPrefix(payload)
	case found.Messages != nil:
		p, err = found.Messages.PlanByName(f.message)
	case found.AvroJSON != nil && f.isJSON():
		p, err = found.AvroJSON()
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", f.id, err)
	}
	return p, payload, nil
}

// isJSON reports whether Avro is in its JSON encoding. Without headers only the payload can tell.
func (f *Frame) isJSON() bool {
	if f.encoding != nil {
		return bytes.EqualFold(f.encoding, []byte("JSON"))
	}
	return bytes.HasPrefix(f.payload, []byte(`{"`)) && json.Valid(f.payload)
}

func (r *Registry) compile(ctx context.Context, name registry.Name) (*registry.Schema, error) {
	if name.ID.Number <= 0 {
		return nil, registry.ErrNotFound
	}
	path := "/ids/" + name.ID.Kind + "s/" + name.ID.Text()
	text, from, err := r.client.find(ctx, path)
	switch {
	case errors.Is(err, errNoAPI) && r.mayAskConfluent(name.ID):
		return r.compileConfluents(ctx, name)
	case errors.Is(err, errNoAPI):
		return nil, registry.Unavailable(r.client.host, err.Error())
	case err != nil:
		return nil, err
	}
	source := &registry.Source{Format: formatOf(text), Text: text, Version: name.ID.Number}
	// Most schemas have no references, and then need no more requests.
	compiled, err := source.Compile()
	if err == nil && !mayHaveReferences(source) {
		return compiled, nil
	}
	if err := r.addReferences(ctx, source, from, path); err != nil {
		return nil, err
	}
	return source.Compile()
}

// mayAskConfluent reports whether Confluent's API has the same schema under the id, on a server that
// shows no API of Apicurio's. The one that Apicurio offers to Confluent's clients counts content ids.
func (r *Registry) mayAskConfluent(id registry.ID) bool {
	named := r.client.named
	return !r.client.answered.Load() && (named == noAPI || named == compatibleAPI && id.Kind == ContentID)
}

func (r *Registry) compileConfluents(ctx context.Context, name registry.Name) (*registry.Schema, error) {
	source, err := r.confluent.Source(ctx, name)
	if err != nil {
		return nil, err
	}
	source.RawBytes = false
	return source.Compile()
}

// mayHaveReferences reports whether a source that compiles without references may still have some. Only Avro fails
// to compile when one is missing.
func mayHaveReferences(source *registry.Source) bool {
	return source.Format == protobuf.Format && strings.Contains(source.Text, "import") ||
		source.Format == jsonschema.Format && strings.Contains(source.Text, "$ref")
}

// addReferences adds the references of the schema at the path.
func (r *Registry) addReferences(ctx context.Context, source *registry.Source, from api, path string) error {
	references, err := r.client.references(ctx, from, path)
	if err != nil {
		return err
	}
	for _, ref := range references {
		if source.Refers(ref.Name) {
			continue
		}
		text, err := r.client.version(ctx, from, ref)
		if err != nil {
			return fmt.Errorf("its reference to version %s of %q: %w", ref.Version, ref.ArtifactID, err)
		}
		err = source.Refer(ref.Name, text, func() error { return r.addReferences(ctx, source, from, ref.path()) })
		if err != nil {
			return err
		}
	}
	return nil
}

// formatOf tells a schema's format from its text, since Apicurio keeps none for a content id.
func formatOf(text string) string {
	var tree any
	if json.Unmarshal([]byte(text), &tree) != nil {
		return protobuf.Format
	}
	if isAvro(tree) {
		return avro.Format
	}
	return jsonschema.Format
}

func isAvro(tree any) bool {
	object, isObject := tree.(map[string]any)
	if !isObject {
		_, isBool := tree.(bool)
		return !isBool && tree != nil // the name of a type, or a union
	}
	kind, _ := object["type"].(string)
	switch kind {
	case "record", "error", "enum", "fixed", "map", "int", "long", "float", "double", "bytes":
		return true
	case "array":
		return object["$schema"] == nil && isAvro(object["items"])
	case "string", "boolean", "null":
		return object["$schema"] == nil
	default:
		return false
	}
}
