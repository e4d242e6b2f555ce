// Package sourcetest writes Iceberg tables with Apache's library, for tests to import.
package sourcetest

import (
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/catalog/hadoop"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"
)

// Table is a table that each method commits to.
type Table struct {
	*table.Table
	t testing.TB
}

// Columns returns a schema from names and types in turn, as in "id long, total decimal(9,2)".
func Columns(t testing.TB, text string) *iceberg.Schema {
	t.Helper()
	var fields []iceberg.NestedField
	for column := range strings.SplitSeq(text, ", ") {
		name, typeName, _ := strings.Cut(column, " ")
		var f iceberg.NestedField
		require.NoError(t, f.UnmarshalJSON([]byte(`{"id":1,"required":false,"name":"`+name+`","type":"`+typeName+`"}`)))
		f.ID = len(fields) + 1
		fields = append(fields, f)
	}
	return iceberg.NewSchema(0, fields...)
}

// New creates a table of a format version in a directory. It deletes rows with delete files if it can.
func New(t testing.TB, version string, columns *iceberg.Schema, options ...catalog.CreateTableOpt) *Table {
	t.Helper()
	tables, err := hadoop.NewCatalog("old", t.TempDir(), nil)
	require.NoError(t, err)
	require.NoError(t, tables.CreateNamespace(t.Context(), []string{"db"}, nil))
	properties := iceberg.Properties{"format-version": version}
	if version != "1" {
		properties[table.WriteDeleteModeKey] = table.WriteModeMergeOnRead
	}
	options = append(options, catalog.WithProperties(properties))
	created, err := tables.CreateTable(t.Context(), []string{"db", "orders"}, columns, options...)
	require.NoError(t, err)
	return &Table{created, t}
}

// Change commits what a function does to a transaction.
func (o *Table) Change(change func(*table.Transaction) error) *Table {
	o.t.Helper()
	transaction := o.NewTransaction()
	require.NoError(o.t, change(transaction))
	committed, err := transaction.Commit(o.t.Context())
	require.NoError(o.t, err)
	o.Table = committed
	return o
}

// Batch returns rows in JSON as a batch with the columns.
func (o *Table) Batch(columns *iceberg.Schema, rows ...string) arrow.RecordBatch {
	o.t.Helper()
	layout, err := table.SchemaToArrowSchema(columns, nil, true, false)
	require.NoError(o.t, err)
	text := strings.NewReader("[" + strings.Join(rows, ",") + "]")
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, layout, text)
	require.NoError(o.t, err)
	return batch
}

// Insert adds rows, which are in JSON.
func (o *Table) Insert(rows ...string) *Table {
	o.t.Helper()
	return o.insertBatch(o.Batch(o.Schema(), rows...))
}

func (o *Table) insertBatch(batch arrow.RecordBatch) *Table {
	o.t.Helper()
	reader, err := array.NewRecordReader(batch.Schema(), []arrow.RecordBatch{batch})
	require.NoError(o.t, err)
	return o.Change(func(x *table.Transaction) error { return x.Append(o.t.Context(), reader, nil) })
}

// DeleteWhere writes position deletes, or in version 3 deletion vectors.
func (o *Table) DeleteWhere(filter iceberg.BooleanExpression) *Table {
	o.t.Helper()
	return o.Change(func(x *table.Transaction) error { return x.Delete(o.t.Context(), filter, nil) })
}

// DeleteEqual writes equality deletes of the named columns.
func (o *Table) DeleteEqual(names []string, rows ...string) *Table {
	o.t.Helper()
	columns, err := o.Schema().Select(true, names...)
	require.NoError(o.t, err)
	var ids []int
	for _, f := range columns.Fields() {
		ids = append(ids, f.ID)
	}
	batch := func(yield func(arrow.RecordBatch, error) bool) { yield(o.Batch(columns, rows...), nil) }
	return o.Change(func(x *table.Transaction) error { return x.CommitEqualityDeletes(o.t.Context(), ids, batch, nil) })
}

// Alter changes the schema.
func (o *Table) Alter(alter func(*table.UpdateSchema) *table.UpdateSchema) *Table {
	o.t.Helper()
	return o.Change(func(x *table.Transaction) error { return alter(x.UpdateSchema(true, false)).Commit() })
}

// DataFiles returns the paths of the current data files, the newest first.
func (o *Table) DataFiles() (paths []string) {
	o.t.Helper()
	tasks, err := o.Scan().PlanFiles(o.t.Context())
	require.NoError(o.t, err)
	for _, task := range tasks {
		paths = append(paths, strings.TrimPrefix(task.File.FilePath(), "file://"))
	}
	return slices.Compact(paths) // A large file has several tasks.
}
