package confluent

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/frazil-io/frazil/internal/decode/avro"
	"github.com/frazil-io/frazil/internal/decode/encryption"
	"github.com/frazil-io/frazil/internal/decode/jsonschema"
	"github.com/frazil-io/frazil/internal/decode/protobuf"
	"github.com/frazil-io/frazil/internal/decode/registry"
)

var formats = map[sr.SchemaType]string{
	sr.TypeAvro: avro.Format, sr.TypeProtobuf: protobuf.Format, sr.TypeJSON: jsonschema.Format,
}

func (r *Registry) compile(ctx context.Context, name registry.Name) (*registry.Schema, error) {
	source, err := r.Source(ctx, name)
	if err != nil {
		return nil, err
	}
	strayed := r.noteContext(name.Subject, source.Subject)
	compiled, err := source.Compile()
	if err != nil {
		return nil, err
	}
	compiled.Strayed = strayed
	return compiled, nil
}

// Source fetches a schema and its references, without the cache.
func (r *Registry) Source(ctx context.Context, name registry.Name) (*registry.Source, error) {
	root, err := r.client.byName(ctx, name)
	if err != nil {
		return nil, err
	}
	source := &registry.Source{
		Format: formats[root.Type], Text: root.Schema.Schema, Version: name.ID.Number, RawBytes: true,
		Subject: root.Subject,
	}
	contract := encryption.Contract{Metadata: root.Metadata, RuleSet: root.RuleSet}
	source.Encryption, err = contract.Rules()
	if err != nil {
		return nil, err
	}
	return source, r.addReferences(ctx, source, root.SubjectSchema)
}

func (r *Registry) addReferences(ctx context.Context, source *registry.Source, from sr.SubjectSchema) error {
	for _, ref := range from.References {
		if source.Refers(ref.Name) {
			continue
		}
		subject := referredSubject(from.Subject, ref.Subject)
		s, err := r.client.byVersion(ctx, subject, ref.Version)
		if err != nil {
			return fmt.Errorf("its reference to version %d of %q: %w", ref.Version, subject, err)
		}
		err = source.Refer(ref.Name, s.Schema, func() error {
			return r.addReferences(ctx, source, sr.SubjectSchema{Subject: subject, Schema: s})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// noteContext takes the subject that an id was asked for under, and the one that the registry
// answered with, if it named one. It reports whether the answer is of another subject and context
// than the earlier ones. A node that lacks an id in the subject's context answers with the default context's.
func (r *Registry) noteContext(asked, answered string) (strayed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	context, name := splitSubject(answered)
	if name == asked {
		r.contexts[asked] = context
	}
	usual := r.contexts[asked]
	return answered != "" && context != usual && usual != ""
}
