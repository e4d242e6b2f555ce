package decode

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/frazil-io/frazil/internal/decode/debezium"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/decode/explode"
	"github.com/frazil-io/frazil/internal/decode/logical"
	"github.com/frazil-io/frazil/internal/decode/mask"
	"github.com/frazil-io/frazil/internal/decode/override"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/decode/rename"
	"github.com/frazil-io/frazil/internal/decode/serde"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/memory"
)

// Decoder decodes the records of one table. It is safe for concurrent use.
type Decoder struct {
	fieldSettings
	shapingSettings
	envelopeSettings
	sourceSettings
	wholeValueOverridden bool
	formats              *serde.Formats
	lineages             lineageCache
	renames              *rename.Rules // nil without the setting
	placeholder          *debezium.Placeholder
	// readsDirectly is set if the settings allow a directReader.
	readsDirectly bool
	// previousKeys is how many previous rows to ask for at once. It shrinks when rows are large.
	previousKeys atomic.Int64
	guess        previousGuess
}

// New returns a decoder, or an error that starts with the setting that is wrong.
func New(o Options) (*Decoder, error) {
	o.MaxRecordBytes = cmp.Or(o.MaxRecordBytes, defaultMaxRecordBytes)
	o.MaxDepth = cmp.Or(o.MaxDepth, plan.DefaultMaxDepth)
	o.MaxColumns = cmp.Or(o.MaxColumns, defaultMaxColumns)
	if o.Memory == nil {
		o.Memory = memory.NewPool(defaultPoolBytes)
	}
	o.Key = slices.Sorted(slices.Values(o.Key))
	if err := cmp.Or(o.checkKeying(), o.normalizeMerge(), o.checkLimits()); err != nil {
		return nil, err
	}

	d := &Decoder{placeholder: debezium.NewPlaceholder(cmp.Or(o.Placeholder, logical.Placeholder))}
	d.options = o
	d.previousKeys.Store(maxPreviousKeys)
	var err error
	if d.masks, err = mask.Parse(o.Mask, o.MaskKey); err != nil {
		return nil, fmt.Errorf("mask: %w", err)
	}
	for _, setUp := range []func() error{
		d.setUpOverrides, d.setUpFormats, d.setUpShaping, d.setUpEnvelope, d.setUpSource, d.checkMasks,
		d.setUpRenames,
	} {
		if err := setUp(); err != nil {
			return nil, err
		}
	}
	d.readsDirectly = d.leavesRowsAlone()
	return d, nil
}

func (d *Decoder) setUpFormats() (err error) {
	const schemaCachesPerPool = 128 // A compiled schema takes several times its text.
	o := &d.options
	if name, err := envelope.ParseSetting(o.Format); err == nil && name != "" && name != envelope.Off {
		return fmt.Errorf("format: %s is an envelope, so set envelope: %s in its place", o.Format, name)
	}
	d.formats, err = serde.New(o.Settings, o.Topic, o.MaxRecordBytes, int(o.Memory.Size()/schemaCachesPerPool))
	return err
}

// setUpOverrides divides the entries of columns into those that apply to a record's value before it becomes rows,
// and those that apply to the rows. It leaves the latter in the options, by their paths in a row.
func (d *Decoder) setUpOverrides() (err error) {
	if d.explode, err = explode.ParsePath(d.options.Explode); err != nil {
		return fmt.Errorf("explode: %w", err)
	}
	ofRows, err := d.takeValueOverrides(d.options.Columns)
	if err != nil {
		return fmt.Errorf("columns: %w", err)
	}
	d.options.Columns = d.overridesByRowPath(ofRows)

	types := maps.Clone(d.options.Columns)
	if whole, ok := types[wholeValue]; ok {
		delete(types, wholeValue)
		types[schema.ValueColumn] = whole
		d.wholeValueOverridden = true
	}
	if d.overrides, err = override.Parse(types); err != nil {
		return fmt.Errorf("columns: %w", err)
	}
	return nil
}

func (d *Decoder) setUpShaping() error {
	d.storedShaping.Explode = string(d.explode)
	if err := d.masks.FollowExplode(d.explode); err != nil {
		return fmt.Errorf("mask: %w", err)
	}
	return nil
}

func (d *Decoder) setUpEnvelope() error {
	setting, err := envelope.ParseSetting(d.options.Envelope)
	if err != nil {
		return fmt.Errorf("envelope: %w", err)
	}
	d.envelopes = envelope.Table{Setting: setting, Topic: d.options.Topic, Wrappers: d.formats.Wrappers()}
	// Under an aggregate, key is more likely to name a group of rows than the primary key.
	if !d.options.accumulates() {
		d.envelopes.Key = d.options.Key
	}
	return nil
}

func (d *Decoder) setUpSource() (err error) {
	o := &d.options
	if o.Mode == schema.Append && len(o.KeySource) > 0 {
		return errors.New("key_source: an append table has no key; remove mode, or name the fields in source_columns")
	}
	if d.keySource, d.storedKeySource, err = parseSourceFields(o.KeySource); err != nil {
		return fmt.Errorf("key_source: %w", err)
	}
	if d.sourceColumns, d.storedSourceColumns, err = parseSourceFields(o.SourceColumns); err != nil {
		return fmt.Errorf("source_columns: %w", err)
	}
	d.sourceColumns = slices.DeleteFunc(d.sourceColumns, func(f sourceField) bool {
		return slices.ContainsFunc(d.keySource, func(inKey sourceField) bool { return inKey.name == f.name })
	})
	d.addedColumns = []string{schema.OriginColumn}
	for _, f := range slices.Concat(d.keySource, d.sourceColumns) {
		d.addedColumns = append(d.addedColumns, string(f.column))
	}
	if d.isMasked(schema.OriginColumn) {
		return fmt.Errorf("mask: %s is hashed in every masked table, and truncates need it; remove that entry",
			schema.OriginColumn)
	}
	return nil
}

// Check reports a setting that contradicts a table's stored state. The table
// must then be rebuilt, or the setting put back. The other settings may use the names that Rename will give.
func (d *Decoder) Check(s State) error {
	renamed, err := d.Rename(s)
	if err != nil {
		return err
	}
	s.Schema = renamed.Schema
	settings := d.settingsToCheck(s)
	o, stored := &settings.options, s.Decoding
	switch {
	case stored.Mode == schema.Undecided:
	case o.Mode != schema.Undecided && o.Mode != stored.Mode:
		return fmt.Errorf("mode: it is %s, but the table was built as %s", o.Mode, stored.Mode)
	case o.keySetting() != stored.Key:
		return schema.CheckSetting("key", o.keySetting(), stored.Key)
	case o.OrderBy != stored.OrderBy && stored.Mode == schema.Keyed:
		return schema.CheckSetting("order_by", o.OrderBy, stored.OrderBy)
	case o.mergeSetting() != stored.Merge:
		return fmt.Errorf("merge: it is %s, but was %s when the table was built (with any aggregate)",
			cmp.Or(o.mergeSetting(), MergeLast), cmp.Or(stored.Merge, MergeLast))
	}
	// The paths of type overrides depend on the shape of the rows, so a change of shape is reported first.
	if err := d.checkShaping(s); err != nil {
		return err
	}
	if err := settings.overrides.Check(s.Schema.Type()); err != nil {
		return fmt.Errorf("columns: %w", err)
	}
	return cmp.Or(d.formats.Check(&s.Decoding), d.checkEnvelope(s), d.checkSource(s))
}

// mode returns the mode that a table gets from its first change, and the reason, which the table stores.
func (d *Decoder) mode(first *change) (mode schema.Mode, why string) {
	switch o := &d.options; {
	case o.Mode != schema.Undecided:
		return o.Mode, "mode is set"
	case len(o.Key) > 0:
		return schema.Keyed, "key is set"
	case o.mergeSetting() != "":
		return schema.Keyed, "a merge rule is set"
	case d.namesEnvelope():
		return schema.Keyed, "envelope says that the topic holds " + d.envelopes.Setting.Title() + " events"
	case first.event.Op != envelope.None && (!o.Compacted || first.event.Envelope != envelope.Debezium):
		return schema.Keyed, "the topic holds " + first.event.Envelope.Title() + " events"
	case o.Compacted:
		return schema.Keyed, "the topic is compacted"
	case first.tombstone:
		return schema.Undecided, ""
	case d.envelopes.Setting == envelope.Off:
		return schema.Append, "the topic is not compacted, envelope is none, and key is not set"
	default:
		return schema.Append, "the topic is not compacted, holds no change events, and key is not set"
	}
}

// Keyed reports whether a table with these decode settings is keyed, or will be whatever its first record is.
func (d *Decoder) Keyed(decoding schema.DecodeSettings) bool {
	mode := decoding.Mode
	if mode == schema.Undecided {
		mode, _ = d.mode(&change{tombstone: true}) // a tombstone says nothing of the mode
	}
	return mode == schema.Keyed
}

// Warnings describes what a user should know of how a table's records were read.
func (d *Decoder) Warnings(s State) []string {
	stored := strings.FieldsFunc(s.Decoding.Warnings, func(c rune) bool { return c == '\n' })
	if l := s.Schema.Lineage; l != nil {
		stored = append(stored, l.Warnings...)
	}
	ofRenames := d.renames.Warnings(s.Schema)
	return slices.Concat(d.envelopeWarnings(s), sourceTableWarnings(&s.Decoding), stored, ofRenames)
}

// KeyWarnings returns the warnings that depend on which keys a table has stored, and that Warnings therefore cannot
// give. hasRow reports whether the table has a live row with a canonical key.
func (d *Decoder) KeyWarnings(s State, hasRow func(key []byte) bool) []string {
	hasKeyColumns := slices.ContainsFunc(s.Schema.Fields, func(f schema.Field) bool { return f.Key })
	if !s.Decoding.HasLegacyRules() || hasKeyColumns || strings.Contains(s.Decoding.Warnings, serde.WarnPaddedBraces) {
		return nil
	}
	key := []byte(serde.EmptyObject)
	if masker := d.masks.Masker(new(plan.Scratch)); masker != nil {
		key = masker.Hash(key)
	}
	if !hasRow(key) {
		return nil
	}
	return []string{serde.WarnPaddedBraces}
}
