// Package serde turns the bytes of a record's key and value into values. It detects their framing and their format,
// finds their schemas, and decompresses and decrypts them.
//
// A framing is how a record names its schema, as Confluent's zero byte and id do. To add one, write a package that
// fetches its schemas through a registry.Cache, as package glue does, and give it a field in Settings. Then add a
// constant of type framing in framed.go, and a case to each switch there. keyframe.go decides when a key that looks
// framed is decoded.
//
// A format is how the bytes encode a value, as Avro does. To add one, write a package that compiles a schema into a
// plan.Plan, and add its name to formats. If a registry holds its schemas, call it from registry.Source.Compile.
// Otherwise give it a case in ValueReader.decodeValue.
package serde

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/decode/apicurio"
	"github.com/frazil-io/frazil/internal/decode/avro"
	"github.com/frazil-io/frazil/internal/decode/confluent"
	"github.com/frazil-io/frazil/internal/decode/connect"
	"github.com/frazil-io/frazil/internal/decode/encryption"
	"github.com/frazil-io/frazil/internal/decode/glue"
	"github.com/frazil-io/frazil/internal/decode/inflate"
	"github.com/frazil-io/frazil/internal/decode/jsonschema"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/decode/protobuf"
)

// The formats of structured values, as written in the settings. The others are scalarFormats.
const (
	formatJSON       = "json"
	formatAvro       = avro.Format
	formatProtobuf   = protobuf.Format
	formatJSONSchema = jsonschema.Format
)

var formats = slices.Concat(
	[]string{formatJSON, connect.Format, formatAvro, formatProtobuf, formatJSONSchema}, scalarFormats)

var codecs = []string{string(inflate.Gzip), string(inflate.Zlib), string(inflate.Zstd)}

// Settings are the settings of a table that say how its records are serialized. The zero value of each means its
// default.
type Settings struct {
	// Format is by default detected for each record. Text and bytes are never detected.
	Format string
	// DescriptorFile and Message describe Protobuf values that have no framing.
	DescriptorFile, Message string
	// Delimited says that each Protobuf message has its length before it.
	Delimited bool
	// SchemaFiles hold the schemas of Avro values that name none, or name one by its fingerprint.
	SchemaFiles []string
	// KeyFormat names the serializer of keys that are single values, and KeyWindow the kind of window after them.
	KeyFormat, KeyWindow string
	// Compression is the codec that the producer compressed each value with, apart from Kafka's own compression.
	Compression string
	// DecryptionKey is the secret of the local KMS that Confluent's serializers encrypted the records under.
	DecryptionKey string
	// RegistryKind is the setting registry, and ApicurioID the kind of id that Apicurio's serializers write inline.
	RegistryKind, ApicurioID string
	// Any of the registries may be nil. Values in that registry's framing are then rejects.
	Registry *confluent.Registry
	Apicurio *apicurio.Registry
	Glue     *glue.Registry
}

// Formats holds what one table's keys and values are read with. It is safe for concurrent use.
type Formats struct {
	settings       Settings
	topic          string
	maxRecordBytes int

	keyring     *encryption.Keyring // nil if nothing is decrypted
	descriptor  *plan.Plan
	schemaFiles *avro.Files
	wrappers    connect.Plans
	containers  avro.Containers
	// scalarValues is set if format is one of scalarFormats.
	scalarValues bool
	// onlyDetects is set if no setting says how values are read.
	onlyDetects bool
	// prefersApicurio is set if the settings say that ids of 4 bytes are Apicurio's.
	prefersApicurio bool
}

// New returns the formats of a topic's table, or an error that starts with the setting that is wrong.
// cacheBytes bounds each cache of the schemas that records hold.
func New(o Settings, topic string, maxRecordBytes, cacheBytes int) (_ *Formats, err error) {
	if err := cmp.Or(o.checkEnums(), o.checkSchemaSources()); err != nil {
		return nil, err
	}
	t := &Formats{settings: o, topic: topic, maxRecordBytes: maxRecordBytes}
	t.wrappers.MaxBytes, t.containers.MaxBytes = cacheBytes, cacheBytes
	t.scalarValues = slices.Contains(scalarFormats, o.Format)
	t.onlyDetects = o.Format == "" && o.DescriptorFile == "" && len(o.SchemaFiles) == 0
	t.prefersApicurio = o.RegistryKind == registryApicurio || o.ApicurioID != ""
	if o.DescriptorFile != "" {
		t.descriptor, err = protobuf.FromDescriptorFile(o.DescriptorFile, o.Message)
		if err != nil {
			return nil, fmt.Errorf("descriptor_file: %w", err)
		}
	}
	if len(o.SchemaFiles) > 0 {
		t.schemaFiles, err = avro.ReadFiles(o.SchemaFiles)
		if err != nil {
			return nil, fmt.Errorf("schema_files: %w", err)
		}
	}
	if o.DecryptionKey != "" && o.Registry != nil {
		t.keyring, err = encryption.NewKeyring(o.DecryptionKey, o.Registry.DataKey)
	}
	return t, err
}

// Wrappers returns the table's plans for Connect JSON.
func (t *Formats) Wrappers() *connect.Plans { return &t.wrappers }

// IsJSON reports whether the values of a format are JSON, with a schema or without.
func IsJSON(format string) bool {
	return format == formatJSON || format == connect.Format || format == formatJSONSchema
}

// checkEnums checks the settings that take one of a fixed list of values.
func (o *Settings) checkEnums() error {
	oneOf := func(setting, value string, allowed ...string) error {
		if value == "" || slices.Contains(allowed, value) {
			return nil
		}
		return fmt.Errorf("%s: %q is not one of %s", setting, value, strings.Join(allowed, ", "))
	}
	if slices.Contains(codecs, o.Format) {
		return fmt.Errorf("format: %s is a compression, so set compression: %[1]s in its place", o.Format)
	}
	return cmp.Or(
		oneOf("format", o.Format, formats...),
		oneOf("key_format", o.KeyFormat, scalarFormats...),
		oneOf("key_window", o.KeyWindow, timeWindow, sessionWindow),
		oneOf("compression", o.Compression, codecs...),
		oneOf("registry", o.RegistryKind, registryConfluent, registryApicurio, RegistryGlue),
		oneOf("apicurio_id", o.ApicurioID, apicurio.GlobalID, apicurio.ContentID))
}

func (o *Settings) checkSchemaSources() error {
	switch {
	case o.Message != "" && o.DescriptorFile == "":
		return errors.New("message: it names a type in descriptor_file, which is not set")
	case o.Delimited && o.DescriptorFile == "":
		return errors.New("delimited: it is for the Protobuf messages of descriptor_file, which is not set")
	case o.DescriptorFile != "" && o.Format != "" && o.Format != formatProtobuf:
		return fmt.Errorf("descriptor_file: it is for Protobuf, but format is %s", o.Format)
	case len(o.SchemaFiles) > 0 && o.DescriptorFile != "":
		return errors.New("schema_files: they are for Avro, but descriptor_file is set too")
	case len(o.SchemaFiles) > 0 && o.Format != "" && o.Format != formatAvro:
		return fmt.Errorf("schema_files: they are for Avro, but format is %s", o.Format)
	default:
		return nil
	}
}
