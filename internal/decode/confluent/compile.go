package confluent

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/frazil-io/frazil/internal/decode/avro"
	"github.com/frazil-io/frazil/internal/decode/jsonschema"
	"github.com/frazil-io/frazil/internal/decode/protobuf"
)

// The limits on a schema together with all that it refers to.
const (
	maxReferences  = 1000
	maxSchemaBytes = 8 << 20
)

var errTooLarge = fmt.Errorf("past the limit of %d references or %d MiB", maxReferences, maxSchemaBytes>>20)

func (r *Registry) compile(ctx context.Context, id schemaID) (*compiled, error) {
	root, err := r.client.byID(ctx, id)
	if err != nil {
		return nil, err
	}
	refs := references{byName: map[string]string{}, bytes: len(root.Schema)}
	if err := refs.fetch(ctx, r.client, root); err != nil {
		return nil, err
	}
	var c compiled
	switch root.Type {
	case sr.TypeProtobuf:
		c.file, err = protobuf.Compile(root.Schema, refs.byName)
	case sr.TypeJSON:
		c.plan, err = jsonschema.Compile(root.Schema, refs.byName)
	default:
		c.plan, err = avro.Compile(root.Schema, refs.inOrder...)
	}
	return &c, err
}

// references are the schemas that one refers to, at any remove.
type references struct {
	byName map[string]string
	// inOrder has each schema after those that it refers to.
	inOrder []string
	bytes   int
}

func (refs *references) fetch(ctx context.Context, c *client, from sr.Schema) error {
	for _, ref := range from.References {
		if _, fetched := refs.byName[ref.Name]; fetched {
			continue
		}
		s, err := c.byVersion(ctx, ref.Subject, ref.Version)
		if err != nil {
			return fmt.Errorf("its reference to version %d of %q: %w", ref.Version, ref.Subject, err)
		}
		refs.byName[ref.Name] = s.Schema
		if refs.bytes += len(s.Schema); refs.bytes > maxSchemaBytes || len(refs.byName) > maxReferences {
			return errTooLarge
		}
		if err := refs.fetch(ctx, c, s); err != nil {
			return err
		}
		refs.inOrder = append(refs.inOrder, s.Schema)
	}
	return nil
}
