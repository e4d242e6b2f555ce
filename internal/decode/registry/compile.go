package registry

import (
	"fmt"
	"sync"

	"github.com/frazil-io/frazil/internal/decode/avro"
	"github.com/frazil-io/frazil/internal/decode/encryption"
	"github.com/frazil-io/frazil/internal/decode/jsonschema"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/decode/protobuf"
)

// The limits on a schema together with all that it refers to.
const (
	maxReferences  = 1000
	maxSchemaBytes = 8 << 20
)

// ErrTooLarge reports a schema that is past those limits.
var ErrTooLarge = fmt.Errorf("past the limit of %d references or %d MiB", maxReferences, maxSchemaBytes>>20)

// Source is a schema as its registry has it.
type Source struct {
	// Format names the format as the setting does.
	Format string
	Text   string
	// Version is higher for a later schema, or 0 if the order is not known.
	Version int64
	// RawBytes says that Avro whose whole schema is bytes has no length, as Confluent's serializers write it.
	RawBytes bool
	// Subject is set if the registry gave it, and Encryption if the schema has rules that encrypt.
	Subject    string
	Encryption *encryption.Rules

	// references are the schemas that it refers to directly or indirectly, by name. inOrder has each of them after
	// those that it refers to itself.
	references     map[string]string
	inOrder        []string
	referenceBytes int
}

// Refers reports whether the source has a reference of the name already.
func (s *Source) Refers(name string) bool {
	_, found := s.references[name]
	return found
}

// Refer adds a schema that the source refers to by the name. referOnward must add the schemas that
// this one refers to in turn.
func (s *Source) Refer(name, text string, referOnward func() error) error {
	if s.references == nil {
		s.references = map[string]string{}
	}
	s.references[name] = text
	s.referenceBytes += len(text)
	if len(s.Text)+s.referenceBytes > maxSchemaBytes || len(s.references) > maxReferences {
		return ErrTooLarge
	}
	if err := referOnward(); err != nil {
		return err
	}
	s.inOrder = append(s.inOrder, text)
	return nil
}

// Schema is a compiled source. It is immutable once it is in a cache.
type Schema struct {
	Source
	// A Protobuf schema has Messages, and any other a Plan.
	Plan     *plan.Plan
	Messages *protobuf.File
	// AvroJSON returns the plan for Avro's JSON encoding. It is nil for other formats.
	AvroJSON func() (*plan.Plan, error)
	// Lenient is set for an Avro schema that is not avro.IsStrictlyValid.
	Lenient bool
	// Strayed is set if a node that lags may have answered with the wrong schema: the one with the same id in
	// another context.
	Strayed bool
}

// Compile compiles the source with its references.
func (s *Source) Compile() (_ *Schema, err error) {
	compiled := &Schema{Source: *s}
	switch s.Format {
	case protobuf.Format:
		compiled.Messages, err = protobuf.Compile(s.Text, s.references)
	case jsonschema.Format:
		compiled.Plan, err = jsonschema.Compile(s.Text, s.references)
	default:
		compiled.Plan, err = s.compileAvro()
		compiled.Lenient = err == nil && !avro.IsStrictlyValid(s.Text, s.inOrder...)
		compiled.AvroJSON = sync.OnceValues(compiled.compileAvroJSON)
	}
	if err != nil {
		return nil, err
	}
	if compiled.Messages != nil {
		compiled.Messages.Version = s.Version
	} else {
		compiled.Plan.Version = s.Version
	}
	return compiled, nil
}

func (s *Source) compileAvro() (*plan.Plan, error) {
	if s.RawBytes {
		return avro.Compile(s.Text, s.inOrder...)
	}
	return avro.CompileDatum(s.Text, s.inOrder...)
}

func (s *Source) compileAvroJSON() (*plan.Plan, error) {
	p, err := avro.CompileJSON(s.Text, s.inOrder...)
	if err == nil {
		p.Version = s.Version
	}
	return p, err
}
