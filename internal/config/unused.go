package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/schema"
)

// A setting that names nothing may be for what is yet to come, so it is no
// error. More often it is misspelled.

// UnusedPatterns returns the patterns under tables that match none of the topics.
func (c *Config) UnusedPatterns(topics []string) (patterns []string) {
	for _, r := range c.rules {
		if !slices.ContainsFunc(topics, func(topic string) bool { return r.matches(topic, c.tableName(topic)) }) {
			patterns = append(patterns, r.pattern)
		}
	}
	return patterns
}

// NearMisses describes the patterns under tables that would match the topic but for their letter case.
func (c *Config) NearMisses(topic string) (warnings []string) {
	name := c.tableName(topic)
	for _, r := range c.rules {
		if lower := (rule{pattern: strings.ToLower(r.pattern)}); !r.matches(topic, name) && lower.matches(strings.ToLower(topic), name) {
			warnings = append(warnings, fmt.Sprintf("tables.%s does not apply, because its letter case differs", r.pattern))
		}
	}
	return warnings
}

// UnusedFields describes the settings that name a field which the columns lack.
// A dropped field has no column in any case.
func (t *Table) UnusedFields(columns schema.Type) (warnings []string) {
	check := func(setting, path string, same func(a, b string) bool) {
		if !hasField(columns, path, same) {
			warnings = append(warnings, fmt.Sprintf("%s names %q, which no record has had: check its spelling", setting, path))
		}
	}
	exact := func(a, b string) bool { return a == b }
	if t.OrderBy != "" {
		check("order_by", t.OrderBy, exact)
	}
	for _, name := range t.LookupPrefix {
		check("lookup_prefix", name, exact)
	}
	for _, name := range slices.Sorted(maps.Keys(t.Aggregate)) {
		if name != "*" {
			check("aggregate", name, exact)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(t.Columns)) {
		if path != "." {
			check("columns", path, exact)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(t.Mask)) {
		if path != "_kafka_key" && strings.EqualFold(strings.TrimSpace(t.Mask[path]), "hash") {
			check("mask", path, strings.EqualFold)
		}
	}
	return warnings
}

// hasField takes any path within a map for present, since its keys are not in the type.
func hasField(t schema.Type, path string, same func(a, b string) bool) bool {
	return t.Kind == schema.Map || slices.ContainsFunc(t.Fields, func(f schema.Field) bool {
		if t.Kind == schema.List {
			return hasField(f.Type, path, same)
		}
		end := len(f.Source)
		return same(f.Source, path) || end < len(path) && path[end] == '.' && same(f.Source, path[:end]) && hasField(f.Type, path[end+1:], same)
	})
}
