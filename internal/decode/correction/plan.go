// Package correction converts a table's stored rows for settings that have changed since they were decoded.
//
// decode.Decoder.Correct compares the settings, and returns a Plan. A Converter applies the plan to rows. It
// takes each value through the steps that a record's would take, so that later records agree with the rows.
package correction

import (
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/decode/mask"
	"github.com/frazil-io/frazil/internal/decode/override"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// Resolution says which rows are live after a correction.
type Resolution uint8

// The resolutions.
const (
	// Unchanged leaves live the rows that are live now.
	Unchanged Resolution = iota
	// Reorder lets the stored rows of each key that is live compete again.
	Reorder
	// NewKeys lets the current rows compete for their new keys. A row that its old key had replaced stays replaced.
	NewKeys
	// FirstKeys lets all the rows of an append table compete for their keys.
	FirstKeys
	// KeepAll makes every stored upsert live.
	KeepAll
)

// Plan is what changed settings mean for a table's stored rows. Columns are named by their sources.
type Plan struct {
	// Changes has a sentence for each change, apart from those to the columns, which depend on their values.
	Changes []string
	// Schema is the stored one, and Decoding what the table will have.
	Schema     *schema.Schema
	Decoding   schema.DecodeSettings
	Resolution Resolution

	// Overrides are all of the table's, and Retyped has the columns that were stored under others.
	Overrides *override.Set
	Retyped   []string
	// BareDebezium is as in override.Context.
	BareDebezium bool
	MaxColumns   int

	// AllMasks are the table's, and NewMasks those that the rows have not been through. Either may be nil.
	AllMasks, NewMasks *mask.Set
	// MasksText is set if a new mask names a field within a column that has widened to text. In any other
	// column JSON text fails, as it will in each later record.
	MasksText bool
	// BeginsMasking is set if the rows were stored with no mask, and so have their keys in the clear.
	BeginsMasking bool

	// Key is nil if the rows keep their keys. Otherwise it has the columns of the new key, and SourceKey
	// those that the source of a change event adds. HadKeySetting says that the old key came from columns too.
	Key, SourceKey []string
	HadKeySetting  bool
	// OrderBy is the column that orders a key's rows, if those compete again.
	OrderBy string
}

// IsEmpty reports whether the rows are under the settings already.
func (p *Plan) IsEmpty() bool { return len(p.Changes) == 0 && len(p.Retyped) == 0 }

// ChangesKeys reports whether any row's canonical key may change.
func (p *Plan) ChangesKeys() bool { return p.Key != nil || p.BeginsMasking }

// Rewrites reports whether the values of a column may change.
func (p *Plan) Rewrites(source string) bool {
	if p.NewMasks != nil {
		if covers, within := p.NewMasks.Covers(source); covers || within {
			return true
		}
	}
	return slices.Contains(p.Retyped, source)
}

// Reads reports whether a converter needs a column, which may be a system column, to tell what becomes of a row.
func (p *Plan) Reads(f schema.Field) bool {
	if f.ID <= schema.HeadersID {
		return f.ID != schema.HeadersID && f.ID != schema.OpID
	}
	return p.Rewrites(f.Source) || f.Source == p.OrderBy ||
		slices.Contains(p.Key, f.Source) || slices.Contains(p.SourceKey, f.Source)
}

func (p *Plan) hash(text string) string {
	if text == "" {
		return ""
	}
	return string(p.AllMasks.Masker(new(plan.Scratch)).Hash([]byte(text)))
}

// HashSourceTables hides the names of the source tables in Decoding, as a masked table does.
func (p *Plan) HashSourceTables() {
	sources := &p.Decoding.Sources
	var warnings, dropped strings.Builder
	for line := range strings.Lines(p.Decoding.Warnings) {
		warnings.WriteString(strings.ReplaceAll(line, " ("+sources.First+")", ""))
	}
	for line := range strings.Lines(p.Decoding.Envelopes.Dropped) {
		dropped.WriteString("\t" + p.hash(strings.Trim(line, "\t\n")) + "\n")
	}
	p.Decoding.Warnings, p.Decoding.Envelopes.Dropped = warnings.String(), dropped.String()
	sources.First, sources.FirstFolded = p.hash(sources.First), p.hash(sources.FirstFolded)
}

// Scope returns the scope of a stored truncate, as it matches the converted rows.
func (p *Plan) Scope(stored schema.Scope) schema.Scope {
	if p.BeginsMasking {
		stored.Table = p.hash(stored.Table)
	}
	if stored.RouterField != "" && p.NewMasks != nil && p.Rewrites(stored.RouterField) {
		stored.RouterValue = p.hash(stored.RouterValue)
	}
	return stored
}
