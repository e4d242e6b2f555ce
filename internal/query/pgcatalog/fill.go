package pgcatalog

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/query/worker"
	"github.com/frazil-io/frazil/internal/table"
)

// Fill returns the statements that create the named relations of the catalog, with the caller's tables in them.
// They must run in a transaction that is rolled back. queryOfView returns "" for a table that is not a view.
func Fill(
	ctx context.Context, tables table.Source, queryOfView func(name string) string, caller auth.Caller, named []string,
) []worker.Statement {
	if len(named) == 0 {
		return nil
	}
	needed := withDependencies(nil, named)
	var script strings.Builder
	for _, name := range needed {
		script.WriteString(definitions[name].sql)
	}
	statements := []worker.Statement{{SQL: script.String()}}
	if !slices.Contains(needed, "relations") {
		return statements
	}
	all := list(ctx, tables, caller)
	if slices.Contains(needed, "pg_attribute") {
		addColumns(ctx, tables, all)
	}
	if slices.Contains(needed, "pg_matviews") {
		for namespaces := range slices.Chunk(all, table.Namespaces) {
			namespaces[table.Live].Definition = queryOfView(namespaces[table.Live].Name)
		}
	}
	text, _ := json.Marshal(all) // strings and numbers always encode
	return append(statements, worker.Statement{SQL: insertRelations, Values: []worker.Value{{Text: string(text)}}})
}

const insertRelations = `INSERT INTO pg.relations SELECT r.* FROM (SELECT unnest(from_json($1::VARCHAR, '[{
	"oid": "UINTEGER", "namespace": "UINTEGER", "name": "TEXT", "definition": "TEXT",
	"attributes": [{"number": "SMALLINT", "name": "TEXT", "type": "UINTEGER", "modifier": "INT"}]}]')) AS r)`

type relation struct {
	OID       uint32          `json:"oid"`
	Namespace table.Namespace `json:"namespace"`
	Name      string          `json:"name"`
	Columns   []attribute     `json:"attributes"`
	// Definition is the query of a materialized view.
	Definition string `json:"definition,omitzero"`
}

type attribute struct {
	Number   int    `json:"number"`
	Name     string `json:"name"`
	Type     uint32 `json:"type"`
	Modifier int32  `json:"modifier"`
}

// list returns each namespace of each table. A tool asks for an oid in one query and
// uses it in the next, so the oid is derived from the name.
func list(ctx context.Context, tables table.Source, caller auth.Caller) []relation {
	const firstOID, places = 1 << 14, 1 << 28
	all := []relation{}
	taken := map[uint32]bool{}
	for _, name := range tables.Names(ctx) {
		if !caller.May(auth.Read, name) {
			continue
		}
		place := uint32(xxh3.HashString(name) % places)
		for taken[place] {
			place++
		}
		taken[place] = true
		for v := range table.Namespace(table.Namespaces) {
			all = append(all, relation{OID: firstOID + place*table.Namespaces + uint32(v), Namespace: v, Name: name})
		}
	}
	return all
}

// addColumns does not wait for tables to catch up, except briefly for one that has no
// commit of records yet, and so no columns. A table that cannot be read has none.
func addColumns(ctx context.Context, tables table.Source, all []relation) {
	const patience, atOnce = 2 * time.Second, 16
	brief, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(atOnce)
	for namespaces := range slices.Chunk(all, table.Namespaces) {
		group.Go(func() error {
			loaded, err := tables.Peek(ctx, namespaces[0].Name, table.Moment{})
			loaded.Release() // only its schema is needed
			if (err != nil || loaded.Snapshot.Blank()) && brief.Err() == nil {
				if fresh, loadErr := tables.Load(brief, namespaces[0].Name); loadErr == nil {
					fresh.Release()
					loaded = fresh
					err = nil
				}
			}
			for v := 0; err == nil && v < len(namespaces); v++ {
				for i, f := range namespaces[v].Namespace.Schema(loaded.Snapshot.Schema).Layout() {
					oid, modifier := OID(new(TypeOf(f.Type)))
					namespaces[v].Columns = append(namespaces[v].Columns, attribute{i + 1, f.Name, oid, modifier})
				}
			}
			return nil
		})
	}
	_ = group.Wait()
}
