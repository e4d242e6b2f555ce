// Package pgcatalog makes the tables look as PostgreSQL's do to the tools that
// browse them: its types, its catalog, and its way of querying that.
package pgcatalog

import (
	"cmp"
	"context"
	_ "embed" // catalog.sql
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/query/token"
	"github.com/frazil-io/frazil/internal/query/worker"
	"github.com/frazil-io/frazil/internal/table"
)

const (
	// Database is the name of the one database.
	Database = "frazil"
	// Version is the version of PostgreSQL whose catalog this resembles.
	Version = "15.0"

	// DuckDB keeps the names pg_catalog and information_schema for its own.
	catalogSchema, informationSchema = "pg", "pg_information"
)

//go:embed catalog.sql
var script string

// Setup makes the database, with a catalog that is empty.
var Setup = strings.NewReplacer("{{types}}", typeRows(), "{{version}}", Version).Replace(script)

var relations = regexp.MustCompile(`CREATE (?:VIEW|TABLE) (pg\.pg_\w+|pg_information\.\w+)`).
	FindAllStringSubmatch(script, -1)

// Has reports whether a translated statement names a relation of the catalog.
func Has(schema, name string) bool {
	qualified := cmp.Or(schema, catalogSchema) + "." + name
	return slices.ContainsFunc(relations, func(found []string) bool { return found[1] == qualified })
}

// SessionInfo is what the catalog's functions tell of a client's session.
type SessionInfo struct {
	ProcessID uint32
}

// Session returns the statement that runs before each query. info is nil for a query that has no session.
func Session(caller auth.Caller, namespace table.Namespace, _ *SessionInfo) worker.Statement {
	return worker.Statement{SQL: fmt.Sprintf("SET search_path = '%s.%s,%[1]s.%[3]s'; SET VARIABLE caller = %s",
		Database, namespace, catalogSchema, token.QuoteText(cmp.Or(caller.Name(), Database)))}
}

// Fill returns the statements that put the caller's tables in the catalog, for a
// query that names some of its relations.
func Fill(ctx context.Context, tables table.Source, caller auth.Caller, named []string) []worker.Statement {
	if len(named) == 0 {
		return nil
	}
	all := list(ctx, tables, caller)
	if slices.Contains(named, "pg_attribute") || slices.Contains(named, "columns") {
		addColumns(ctx, tables, all)
	}
	text, _ := json.Marshal(all) // strings and numbers always encode
	return []worker.Statement{{
		SQL:    "INSERT INTO pg.relations SELECT * FROM pg.read_relations($1::VARCHAR)",
		Values: []worker.Value{{Text: string(text)}},
	}}
}

type relation struct {
	OID       uint32          `json:"oid"`
	Namespace table.Namespace `json:"namespace"`
	Name      string          `json:"name"`
	Columns   []attribute     `json:"attributes"`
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
