package inspect

import (
	"maps"
	"slices"
	"time"

	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
)

const maxVersions = 50

// Fields lists a schema's columns, each followed by the fields within it.
func Fields(s *schema.Schema) []Field { return appendFields([]Field{}, "", s.Fields) }

func appendFields(out []Field, prefix string, fields []schema.Field) []Field {
	for _, f := range fields {
		name, inner := outline(f.Type)
		out = append(out, Field{Name: prefix + f.Name, Type: name, Key: f.Key, Overridden: f.Pin != ""})
		out = appendFields(out, prefix+f.Name+".", inner)
	}
	return out
}

// outline formats a type as far as its first struct, and returns the fields of that struct.
func outline(t schema.Type) (string, []schema.Field) {
	switch t.Stored() {
	case schema.Struct:
		return "struct", t.Fields
	case schema.List:
		element, fields := outline(t.Fields[0].Type)
		return "list<" + element + ">", fields
	case schema.Map:
		value, fields := outline(t.Fields[1].Type)
		return "map<" + t.Fields[0].Type.String() + "," + value + ">", fields
	case schema.Decimal:
		return t.String(), nil
	default:
		return t.Stored().String(), nil
	}
}

// DescribeSchema describes a table's schema, and the earlier schemas that a listed snapshot or a chunk still has.
func DescribeSchema(at table.Loaded) (Schema, error) {
	head := at.Snapshot
	out := Schema{
		ID: head.Schema.ID, Fields: Fields(head.Schema), Versions: []SchemaVersion{},
		Debezium: head.Decoding.Debezium, Envelope: head.Decoding.EnvelopeName(),
		OrderBy: head.Decoding.OrderBy, Masked: head.Decoding.Mask != "",
	}
	known, seenAt := map[int]*schema.Schema{}, map[int]time.Time{}
	for _, ns := range []table.Namespace{table.Log, table.Live} {
		for _, p := range head.Lists[ns].Parts {
			known[p.Schema.ID] = p.Schema
		}
		headers, err := at.Listed(ns)
		if err != nil {
			return out, err
		}
		for _, h := range headers {
			known[h.Schema.ID] = h.Schema
			if first, ok := seenAt[h.Schema.ID]; !ok || h.Millis < first.UnixMilli() {
				seenAt[h.Schema.ID] = time.UnixMilli(h.Millis).UTC()
			}
		}
	}
	ids := slices.Sorted(maps.Keys(known))
	var before []Field
	for _, id := range ids[max(len(ids)-maxVersions, 0):] {
		fields := Fields(known[id])
		if version := compare(before, fields); len(version.Changed)+len(version.Removed) > 0 {
			version.ID, version.SeenAt = id, seenAt[id]
			out.Versions = append(out.Versions, version)
		}
		before = fields
	}
	slices.Reverse(out.Versions)
	return out, nil
}

func compare(before, after []Field) SchemaVersion {
	out, types := SchemaVersion{Changed: []Field{}}, map[string]string{}
	for _, f := range before {
		types[f.Name] = f.Type
	}
	for _, f := range after {
		if f.Was = types[f.Name]; f.Was != f.Type {
			out.Changed = append(out.Changed, f)
		}
		delete(types, f.Name)
	}
	out.Removed = slices.Sorted(maps.Keys(types))
	return out
}
