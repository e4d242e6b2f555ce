package decode

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/decode/apicurio"
	"github.com/frazil-io/frazil/internal/decode/avro"
	"github.com/frazil-io/frazil/internal/decode/connect"
	"github.com/frazil-io/frazil/internal/decode/inflate"
	"github.com/frazil-io/frazil/internal/decode/jsonschema"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/decode/protobuf"
)

// The formats of structured values, as the setting spells them. The others are scalarFormats.
const (
	formatJSON       = "json"
	formatAvro       = avro.Format
	formatProtobuf   = protobuf.Format
	formatJSONSchema = jsonschema.Format
)

var formats = slices.Concat(
	[]string{formatJSON, connect.Format, formatAvro, formatProtobuf, formatJSONSchema}, scalarFormats)

// formatSettings are what a decoder reads keys and values by.
type formatSettings struct {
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

func (d *Decoder) setUpFormats() (err error) {
	o := &d.options
	if err := cmp.Or(o.checkChoices(), o.checkSchemaSources()); err != nil {
		return err
	}
	const schemaCachesPerPool = 128 // A compiled schema takes several times its text.
	d.wrappers.MaxBytes = int(o.Memory.Size() / schemaCachesPerPool)
	d.containers.MaxBytes = d.wrappers.MaxBytes
	d.scalarValues = slices.Contains(scalarFormats, o.Format)
	d.onlyDetects = o.Format == "" && o.DescriptorFile == "" && len(o.SchemaFiles) == 0
	d.prefersApicurio = o.RegistryKind == registryApicurio || o.ApicurioID != ""
	if o.DescriptorFile != "" {
		d.descriptor, err = protobuf.FromDescriptorFile(o.DescriptorFile, o.Message)
		if err != nil {
			return fmt.Errorf("descriptor_file: %w", err)
		}
	}
	if len(o.SchemaFiles) > 0 {
		d.schemaFiles, err = avro.ReadFiles(o.SchemaFiles)
		if err != nil {
			return fmt.Errorf("schema_files: %w", err)
		}
	}
	return nil
}

// checkChoices checks the settings that are one of some words.
func (o *Options) checkChoices() error {
	oneOf := func(setting, value string, choices ...string) error {
		if value == "" || slices.Contains(choices, value) {
			return nil
		}
		return fmt.Errorf("%s: %q is not one of %s", setting, value, strings.Join(choices, ", "))
	}
	return cmp.Or(
		oneOf("format", o.Format, formats...),
		oneOf("key_format", o.KeyFormat, scalarFormats...),
		oneOf("key_window", o.KeyWindow, timeWindow, sessionWindow),
		oneOf("compression", o.Compression, string(inflate.Gzip), string(inflate.Zlib), string(inflate.Zstd)),
		oneOf("registry", o.RegistryKind, registryConfluent, registryApicurio, RegistryGlue),
		oneOf("apicurio_id", o.ApicurioID, apicurio.GlobalID, apicurio.ContentID))
}

func (o *Options) checkSchemaSources() error {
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
