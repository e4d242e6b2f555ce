package decode

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/frazil-io/frazil/internal/decode/debezium"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/decode/logical"
	"github.com/frazil-io/frazil/internal/decode/mask"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/decode/serde"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/memory"
)

// Options are a table's settings. The zero value of each means its default.
type Options struct {
	// Mode is by default keyed for a compacted topic, change events or a Key.
	Mode schema.Mode
	// Key names the columns that make a row's key, in place of the record's key.
	Key []string
	// OrderBy names the column that decides which of a key's records wins.
	OrderBy string
	// Merge is the merge rule: by default the last row. Aggregate names the rule of single columns.
	Merge     string
	Aggregate map[string]string
	serde.Settings
	// Envelope names the CDC tool's wrapping of the rows, or none. By default it is detected.
	Envelope string
	// KeySource names fields of a change event's source that are part of a row's key,
	// and SourceColumns those that are kept as columns.
	KeySource, SourceColumns []string
	// Explode is the dotted path of a list whose elements are the rows.
	Explode string
	// KeepLastRepeated takes the last value of a field that an object repeats with different values.
	KeepLastRepeated bool
	// Columns pins the types of fields, by dotted path. The path "." stands for
	// the whole of a value that is not a change event.
	Columns map[string]string
	// Mask says hash or drop for fields, by dotted path. MaskKey keys the hashes.
	// A table with any keeps only hashed keys, and no headers or raw rejects.
	Mask    map[string]string
	MaskKey string
	// Placeholder is the connector's unavailable.value.placeholder, if not Debezium's default.
	Placeholder string
	// PauseOnError stops at a bad record, which is otherwise a reject.
	PauseOnError bool
	// RejectConflicts refuses a value that would change a column's type.
	RejectConflicts bool
	// The limits are by default 16 MiB, 64 levels and 2,000 columns.
	MaxRecordBytes, MaxDepth, MaxColumns int
	// Memory is the part of memory_limit that all tables share for decoding large records.
	// A record that needs more than the whole pool is a reject. By default the decoder has
	// a pool of its own, as large as that of the default memory_limit.
	Memory *memory.Pool
	// Topic names the topic, whose subjects say in which context its schema ids are.
	Topic string
	// Compacted says whether the topic is.
	Compacted bool
	// Replay is for decoding records again that a table has stored. Its rows are then later ones
	// than the records met, so nothing is checked against them. Only decryption_key gives a SettingsError.
	Replay bool

	// accumulated names the columns that have a sum, a minimum or a maximum, and summed those with a sum.
	accumulated, summed []string
}

const (
	defaultMaxRecordBytes = 16 << 20
	defaultMaxColumns     = 2000

	// A string column's offsets have 32 bits, and walking a value takes stack.
	highestMaxRecordBytes = 1 << 30
	highestMaxDepth       = 1000
)

// Decoder decodes the records of one table. It is safe for concurrent use.
type Decoder struct {
	fieldSettings
	shapingSettings
	envelopeSettings
	sourceSettings
	wholePinned bool
	formats     *serde.Formats
	lineages    lineageCache
	placeholder *debezium.Placeholder
	// previousKeys is how many previous rows to ask for at once. It follows their size.
	previousKeys atomic.Int64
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
	if err := cmp.Or(o.checkKeying(), o.checkMerge(), o.checkLimits()); err != nil {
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
		d.setUpPins, d.setUpFormats, d.setUpShaping, d.setUpEnvelope, d.setUpSource, d.settleMasks,
	} {
		if err := setUp(); err != nil {
			return nil, err
		}
	}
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

func (o *Options) checkKeying() error {
	switch {
	case o.Mode != schema.Undecided && o.Mode != schema.Keyed && o.Mode != schema.Append:
		return fmt.Errorf("mode: %q is not keyed or append", o.Mode)
	case o.Mode == schema.Append && len(o.Key) > 0:
		return errors.New("key: an append table has no key; remove key or mode")
	case o.Mode == schema.Append && o.OrderBy != "":
		return errors.New("order_by: an append table keeps every row; remove order_by or mode")
	case slices.Contains(o.Key, ""):
		return errors.New("key: a column's name is empty")
	case len(slices.Compact(slices.Clone(o.Key))) < len(o.Key):
		return errors.New("key: a column is named twice")
	default:
		return nil
	}
}

func (o *Options) checkLimits() error {
	switch {
	case o.MaxRecordBytes < 0 || o.MaxRecordBytes > highestMaxRecordBytes:
		return errors.New("max_record_bytes: it must be between 1 byte and 1 GiB")
	case o.MaxDepth < 0 || o.MaxDepth > highestMaxDepth:
		return fmt.Errorf("max_depth: it must be between 1 and %d", highestMaxDepth)
	case o.MaxColumns < 0:
		return errors.New("max_columns: it must be at least 1")
	default:
		return nil
	}
}

// keySetting spells the setting key as a choice stores it.
func (o *Options) keySetting() string {
	if len(o.Key) == 0 {
		return ""
	}
	return fmt.Sprintf("%q", o.Key)
}

// Check reports a setting that contradicts a table's stored state. The table
// must then be rebuilt, or the setting put back.
func (d *Decoder) Check(s State) error {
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
	// The paths of pins depend on the shape of the rows, so a change of that is the one to name.
	if err := d.checkShaping(s); err != nil {
		return err
	}
	if err := settings.pins.Check(s.Schema.Type()); err != nil {
		return fmt.Errorf("columns: %w", err)
	}
	return cmp.Or(d.formats.Check(&s.Decoding), d.checkEnvelope(s), d.checkSource(s))
}
