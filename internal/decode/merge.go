package decode

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// The merge rules and the aggregates, as the settings spell them.
const (
	MergeLast    = "last"
	MergeFirst   = "first"
	MergePartial = "partial"

	aggregateSum         = "sum"
	aggregateMin         = "min"
	aggregateMax         = "max"
	aggregateLastNonNull = "last_non_null"
	// everyColumn stands in Aggregate for the columns that it does not name.
	everyColumn = "*"
)

var aggregates = []string{aggregateSum, aggregateMin, aggregateMax, aggregateLastNonNull}

// Folds reports whether a record is folded into its key's row, and does not just replace it.
func (o *Options) Folds() bool { return o.Merge == MergePartial || len(o.Aggregate) > 0 }

// checkMerge also spells the settings in one way.
func (o *Options) checkMerge() error {
	if o.Merge == MergeLast {
		o.Merge = ""
	}
	o.Aggregate = maps.Clone(o.Aggregate)
	for _, name := range slices.Sorted(maps.Keys(o.Aggregate)) {
		how := strings.NewReplacer("-", "_", " ", "_").Replace(strings.ToLower(strings.TrimSpace(o.Aggregate[name])))
		switch o.Aggregate[name] = how; {
		case !slices.Contains(aggregates, how):
			return fmt.Errorf("aggregate: %q for %s is not one of %s", how, name, strings.Join(aggregates, ", "))
		case name == everyColumn && how != aggregateLastNonNull:
			return fmt.Errorf("aggregate: %q can only be %s, since it covers the key too", everyColumn, aggregateLastNonNull)
		case slices.Contains(o.Key, name):
			return fmt.Errorf("aggregate: %s is part of the key", name)
		case how == aggregateSum:
			o.accumulated, o.summed = append(o.accumulated, name), append(o.summed, name)
		case how == aggregateMin, how == aggregateMax:
			o.accumulated = append(o.accumulated, name)
		}
	}
	switch {
	case o.Merge != "" && o.Merge != MergeFirst && o.Merge != MergePartial:
		return fmt.Errorf("merge: %q is not last, first or partial. For sums and the like, set aggregate", o.Merge)
	case o.Mode == schema.Append && o.mergeSetting() != "":
		return errors.New("merge: an append table keeps every row; remove merge and aggregate, or mode")
	case o.Merge == MergeFirst && o.Folds():
		return errors.New("aggregate: merge is first, so no later record counts")
	case o.OrderBy != "" && o.Folds():
		return errors.New("order_by: a partial update or an aggregate takes every record, in the order of arrival")
	default:
		return nil
	}
}

// mergeSetting spells merge and aggregate as a choice stores them.
func (o *Options) mergeSetting() string {
	parts := []string{o.Merge}
	for _, name := range slices.Sorted(maps.Keys(o.Aggregate)) {
		parts = append(parts, fmt.Sprintf("%s(%q)", o.Aggregate[name], name))
	}
	return strings.TrimSpace(strings.Join(parts, " "))
}

// folder holds the buffers that a run folds rows with.
type folder struct {
	// places and rules are for the columns of schema.
	schema *schema.Schema
	places map[string]int
	rules  []string
	// earlier is by place: the previous row's fields that are yet to be folded.
	earlier []column.Value
	row     column.Value
}

func (f *folder) prepare(s *schema.Schema, o *Options) {
	if f.schema != s {
		f.schema, f.places, f.rules = s, make(map[string]int, len(s.Fields)), make([]string, len(s.Fields))
		f.earlier = make([]column.Value, len(s.Fields))
		for i, field := range s.Fields {
			f.places[field.Source], f.rules[i] = i, o.aggregateOf(field.Source)
		}
	}
	clear(f.earlier)
}

func (o *Options) aggregateOf(name string) string {
	if how, ok := o.Aggregate[name]; ok {
		return how
	}
	return o.Aggregate[everyColumn]
}

// fold makes the change's row, which is masked and pinned as previous was, the
// key's next one. previous is nil for a key that has no row.
func (r *run) fold(c *change, previous column.Value) error {
	f := &r.folder
	f.prepare(r.state.Schema, &r.options)
	for i := 1; i < len(previous); i += len(previous.At(i)) {
		if at, ok := f.places[string(previous[i].Name)]; ok && previous[i].Kind != schema.Null {
			f.earlier[at] = previous.At(i)
		}
	}
	f.row = append(f.row[:0], c.row[0])
	for field := range c.row.Parts() {
		var (
			earlier column.Value
			stored  schema.Type
			how     string
		)
		if at, known := f.places[string(field[0].Name)]; known {
			earlier, stored, how, f.earlier[at] = f.earlier[at], f.schema.Fields[at].Type, f.rules[at], nil
		} else {
			how = r.options.aggregateOf(string(field[0].Name))
		}
		var err error
		if f.row, err = appendAggregate(f.row, how, earlier, field, stored.Kind); err != nil {
			return plan.In(field[0].Name, fmt.Errorf("aggregate takes its %s, but %w", how, err))
		}
	}
	for at, earlier := range f.earlier {
		if r.options.Merge == MergePartial || f.rules[at] != "" {
			f.row = append(f.row, earlier...)
		}
	}
	f.row.Close(0)
	c.row = f.row
	return nil
}

// appendAggregate appends what a field becomes. earlier may be nil, and stored is the kind of its column.
func appendAggregate(dst column.Value, how string, earlier, later column.Value, stored schema.Kind) (column.Value, error) {
	switch isNull := later[0].Kind == schema.Null; {
	case how == "", isNull && earlier == nil:
		return append(dst, later...), nil
	case isNull:
		return append(dst, earlier...), nil
	case how == aggregateLastNonNull:
		return append(dst, later...), nil
	case later[0].Kind.Nested():
		return dst, errors.New("the value is nested")
	case earlier == nil && how == aggregateSum:
		earlier = column.Value{{Kind: later[0].Kind, Precision: later[0].Precision, Scale: later[0].Scale}}
	case earlier == nil:
		return append(dst, later...), nil
	}
	if how == aggregateSum {
		sum, err := column.Sum(earlier[0], later[0], stored)
		sum.Name = later[0].Name
		return append(dst, sum), err
	}
	order, err := column.CompareIn(later, earlier, stored)
	if order == 0 || order < 0 == (how == aggregateMax) {
		later = earlier
	}
	return append(dst, later...), err
}
