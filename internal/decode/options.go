package decode

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/decode/merge"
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
	// Columns overrides the types of fields, by dotted path. The path "." stands for
	// the whole of a value that is not a change event.
	Columns map[string]string
	// Rename has a new name for fields, by dotted path. A record may use either name.
	Rename map[string]string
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
	// Memory is the part of memory_limit that all tables share for decoding large records. A record that needs more
	// than the whole pool is a reject. By default the decoder has a pool of its own, as large as the default
	// memory_limit gives.
	Memory *memory.Pool
	// Topic names the topic. Its subjects in the registry say which context its schema ids belong to.
	Topic string
	// Compacted is set for a compacted topic.
	Compacted bool
	// Replay is for decoding records that the table has already stored. The table's rows are then newer than
	// the records, so nothing is checked against them. Only decryption_key can give a SettingsError.
	Replay bool

	// accumulated names the columns that have a sum, a minimum or a maximum, and summed those with a sum.
	accumulated, summed []string
	// mergeRules has Merge and Aggregate, once they are normalized.
	mergeRules *merge.Rules
}

const (
	defaultMaxRecordBytes = 16 << 20
	defaultMaxColumns     = 2000

	// A string column's offsets have 32 bits, and walking a value takes stack.
	highestMaxRecordBytes = 1 << 30
	highestMaxDepth       = 1000
)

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

// keySetting formats the setting key as schema.DecodeSettings stores it.
func (o *Options) keySetting() string {
	if len(o.Key) == 0 {
		return ""
	}
	return fmt.Sprintf("%q", o.Key)
}

// The values of Options.Merge.
const (
	MergeLast    = merge.Last
	MergeFirst   = merge.First
	MergePartial = merge.Partial
)

// MergesRows reports whether a record is merged into its key's row, instead of replacing it.
func (o *Options) MergesRows() bool { return o.Merge == MergePartial || len(o.Aggregate) > 0 }

// accumulates reports whether any column has a sum, a minimum or a maximum.
func (o *Options) accumulates() bool { return len(o.accumulated) > 0 }

// ranksRows reports whether a record may lose its key to an earlier record of the same partition.
func (o *Options) ranksRows() bool { return o.OrderBy != "" || o.Merge == MergeFirst }

// normalizeMerge checks the settings merge and aggregate, and rewrites them in one standard form.
func (o *Options) normalizeMerge() error {
	if o.Merge == MergeLast {
		o.Merge = ""
	}
	o.Aggregate = maps.Clone(o.Aggregate)
	for _, name := range slices.Sorted(maps.Keys(o.Aggregate)) {
		how := strings.NewReplacer("-", "_", " ", "_").Replace(strings.ToLower(strings.TrimSpace(o.Aggregate[name])))
		o.Aggregate[name] = how
		switch {
		case !slices.Contains(merge.Aggregates, how):
			return fmt.Errorf("aggregate: %q for %s is not one of %s", how, name, strings.Join(merge.Aggregates, ", "))
		case name == merge.EveryColumn && how != merge.LastNonNull:
			return fmt.Errorf("aggregate: %q can only be %s, since it covers the key too",
				merge.EveryColumn, merge.LastNonNull)
		case slices.Contains(o.Key, name):
			return fmt.Errorf("aggregate: %s is part of the key", name)
		case how == merge.Sum:
			o.accumulated, o.summed = append(o.accumulated, name), append(o.summed, name)
		case how == merge.Min, how == merge.Max:
			o.accumulated = append(o.accumulated, name)
		}
	}
	o.mergeRules = &merge.Rules{Partial: o.Merge == MergePartial, Aggregates: o.Aggregate}
	switch {
	case o.Merge != "" && o.Merge != MergeFirst && o.Merge != MergePartial:
		return fmt.Errorf("merge: %q is not last, first or partial. For sums and the like, set aggregate", o.Merge)
	case o.Mode == schema.Append && o.mergeSetting() != "":
		return errors.New("merge: an append table keeps every row; remove merge and aggregate, or mode")
	case o.Merge == MergeFirst && o.MergesRows():
		return errors.New("aggregate: merge is first, so no later record counts")
	case o.OrderBy != "" && o.MergesRows():
		return errors.New("order_by: a partial update or an aggregate takes every record, in the order of arrival")
	default:
		return nil
	}
}

// mergeSetting formats merge and aggregate as schema.DecodeSettings stores them.
func (o *Options) mergeSetting() string {
	parts := []string{o.Merge}
	for _, name := range slices.Sorted(maps.Keys(o.Aggregate)) {
		parts = append(parts, fmt.Sprintf("%s(%q)", o.Aggregate[name], name))
	}
	return strings.TrimSpace(strings.Join(parts, " "))
}
