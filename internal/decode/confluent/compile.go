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

func (r *Registry) compile(ctx context.Context, name schemaName) (*compiled, error) {
	root, err := r.client.byName(ctx, name)
	if err != nil {
		return nil, err
	}
	refs := references{byName: map[string]string{}, bytes: len(root.Schema.Schema)}
	if err := refs.fetch(ctx, r.client, root); err != nil {
		return nil, err
	}
	c := compiled{strayed: r.noteContext(name.subject, root.Subject)}
	text := root.Schema.Schema
	switch root.Type {
	case sr.TypeProtobuf:
		c.file, err = protobuf.Compile(text, refs.byName)
	case sr.TypeJSON:
		c.plan, err = jsonschema.Compile(text, refs.byName)
	default:
		c.plan, err = avro.Compile(text, refs.inOrder...)
	}
	return &c, err
}

// noteContext takes the subject that an id was asked for under, and the one that the registry
// answered with, if it named one. It reports whether the answer has strayed.
func (r *Registry) noteContext(asked, answered string) (strayed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	h := r.history(asked)
	h.found = true
	context, name := splitSubject(answered)
	if name == asked {
		h.context = context
	}
	return answered != "" && context != h.context && h.context != ""
}

// references are the schemas that one refers to, at any remove.
type references struct {
	byName map[string]string
	// inOrder has each schema after those that it refers to.
	inOrder []string
	bytes   int
}

func (refs *references) fetch(ctx context.Context, c *client, from sr.SubjectSchema) error {
	for _, ref := range from.References {
		if _, fetched := refs.byName[ref.Name]; fetched {
			continue
		}
		subject := referredSubject(from.Subject, ref.Subject)
		s, err := c.byVersion(ctx, subject, ref.Version)
		if err != nil {
			return fmt.Errorf("its reference to version %d of %q: %w", ref.Version, subject, err)
		}
		refs.byName[ref.Name] = s.Schema
		if refs.bytes += len(s.Schema); refs.bytes > maxSchemaBytes || len(refs.byName) > maxReferences {
			return errTooLarge
		}
		if err := refs.fetch(ctx, c, sr.SubjectSchema{Subject: subject, Schema: s}); err != nil {
			return err
		}
		refs.inOrder = append(refs.inOrder, s.Schema)
	}
	return nil
}
