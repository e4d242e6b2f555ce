package source_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/catalog/rest"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/feed/icebergfeed/source"
	"github.com/frazil-io/frazil/internal/feed/icebergfeed/sourcetest"
	"github.com/frazil-io/frazil/internal/system/memory"
)

func ignoreProgress(_, _ int64) {}

func open(t *testing.T, old *sourcetest.Table) (*source.Snapshot, error) {
	t.Helper()
	opened, err := source.Open(t.Context(), source.Address{Metadata: old.MetadataLocation()})
	require.NoError(t, err)
	return opened.Snapshot(t.Context(), opened.Current(), ignoreProgress)
}

// scan returns the live rows from a number on as JSON, and their numbers.
func scan(t *testing.T, old *sourcetest.Table, from int64) (rows []string, numbers []int64) {
	t.Helper()
	snapshot, err := open(t, old)
	require.NoError(t, err)
	scanner, err := snapshot.Scanner(t.Context(), memory.NewArena(1<<20, t.TempDir()), ignoreProgress)
	require.NoError(t, err)
	defer scanner.Close()
	for batches := range scanner.Files(t.Context(), from) {
		for batch, err := range batches {
			require.NoError(t, err)
			for _, row := range batch.Rows {
				rows = append(rows, string(row.AppendJSON(nil)))
			}
			numbers = append(numbers, batch.Numbers...)
		}
	}
	return rows, numbers
}

func requireRows(t *testing.T, old *sourcetest.Table, want ...string) {
	t.Helper()
	rows, _ := scan(t, old, 0)
	require.Equal(t, want, rows)
}

func byIdentity(id int, name string) catalog.CreateTableOpt {
	return catalog.WithPartitionSpec(new(iceberg.NewPartitionSpec(
		iceberg.PartitionField{SourceIDs: []int{id}, FieldID: 1000, Name: name, Transform: iceberg.IdentityTransform{}})))
}

func TestEveryKindOfDeleteAgreesWithAModelFromAnyRow(t *testing.T) {
	for _, version := range []string{"1", "2", "3"} {
		t.Run("version "+version, func(t *testing.T) {
			type row struct{ id, part, n int }
			text := func(r row) string { return fmt.Sprintf(`{"id":%d,"n":%d,"part":%d}`, r.id, r.n, r.part) }
			random, model, next := rand.New(rand.NewPCG(1, 2)), []row(nil), 0
			old := sourcetest.New(t, version, sourcetest.Columns(t, "id long, part int, n long"), byIdentity(2, "part"))
			old.Change(func(x *table.Transaction) error {
				return x.SetProperties(iceberg.Properties{table.ParquetRowGroupLimitKey: "7"})
			})
			for range 6 {
				var added []string
				for range 40 {
					next++
					model = append(model, row{random.IntN(20), random.IntN(2), next})
					added = append(added, text(model[len(model)-1]))
				}
				old.Insert(added...)
				id, gone := random.IntN(20), model[random.IntN(len(model))]
				old.DeleteWhere(iceberg.EqualTo(iceberg.Reference("id"), int64(id)))
				model = slices.DeleteFunc(model, func(r row) bool { return r.id == id })
				if version != "1" {
					old.DeleteEqual([]string{"id", "part"}, fmt.Sprintf(`{"id":%d,"part":%d}`, gone.id, gone.part))
					model = slices.DeleteFunc(model, func(r row) bool { return r.id == gone.id && r.part == gone.part })
				}
			}
			var want []string
			for _, r := range model {
				want = append(want, text(r))
			}
			rows, numbers := scan(t, old, 0)
			require.ElementsMatch(t, want, rows)
			for _, at := range []int{1, 9, len(rows) / 2, len(rows) - 1} {
				rest, restNumbers := scan(t, old, numbers[at-1]+1)
				require.Equal(t, rows[at:], rest)
				require.Equal(t, numbers[at:], restNumbers)
			}
		})
	}
}

func TestFilesAreReadInTheOrderOfTheirCommits(t *testing.T) {
	for _, version := range []string{"1", "2"} {
		old := sourcetest.New(t, version, sourcetest.Columns(t, "n int"))
		requireRows(t, old)
		requireRows(t, old.Insert(`{"n":1}`).Insert(`{"n":2}`).Insert(`{"n":3}`), `{"n":1}`, `{"n":2}`, `{"n":3}`)
	}
}

func TestEqualityDeletesOutliveChangesOfTheirColumns(t *testing.T) {
	old := sourcetest.New(t, "2", sourcetest.Columns(t, "id int, tag string, v string"))
	old.Insert(`{"id":1,"tag":"a"}`, `{"id":2,"tag":"b"}`, `{"id":3}`, `{"id":4,"tag":""}`, `{"id":5,"tag":"e","v":"x"}`)
	old.DeleteEqual([]string{"tag"}, `{"tag":"b"}`, `{"tag":null}`)
	old.Alter(func(u *table.UpdateSchema) *table.UpdateSchema {
		long := iceberg.Optional[iceberg.Type]{Valid: true, Val: iceberg.PrimitiveTypes.Int64}
		return u.UpdateColumn([]string{"id"}, table.ColumnUpdate{FieldType: long}).DeleteColumn([]string{"tag"})
	})
	old.DeleteEqual([]string{"id"}, `{"id":1}`)
	old.Alter(func(u *table.UpdateSchema) *table.UpdateSchema {
		return u.RenameColumn([]string{"v"}, "w").AddColumn([]string{"tag"}, iceberg.PrimitiveTypes.String, "", false, nil)
	})
	old.Insert(`{"id":1,"tag":"b"}`)
	requireRows(t, old, `{"id":4}`, `{"id":5,"w":"x"}`, `{"id":1,"tag":"b"}`)
}

func TestEveryType(t *testing.T) {
	fields := sourcetest.Columns(t, "b boolean, f float, g double, d decimal(20,2), day date, at time, ts timestamp, "+
		"tz timestamptz, ns timestamp_ns, u uuid, x fixed[2], y binary").Fields()
	text := iceberg.PrimitiveTypes.String
	point := &iceberg.StructType{FieldList: []iceberg.NestedField{{ID: 30, Name: "k", Type: text}}}
	fields = append(fields,
		iceberg.NestedField{ID: 20, Name: "l", Type: &iceberg.ListType{ElementID: 21, Element: point}},
		iceberg.NestedField{ID: 22, Name: "m", Type: &iceberg.MapType{KeyID: 23, KeyType: text, ValueID: 24, ValueType: text}})
	old := sourcetest.New(t, "3", iceberg.NewSchema(0, fields...))
	old.Insert(`{"b":true,"f":0.5,"g":-2.25,"d":"12.50","day":"1969-12-31","at":"08:15:30.000001",
		"ts":"2024-01-02T03:04:05","tz":"2024-01-02T03:04:05Z","ns":"1969-12-31T23:59:59.999999999",
		"u":"f79c3e09-677c-4bbd-a479-3f349cb785e7","x":"AAE=","y":"/w==",
		"l":[{"k":"a"},null,{"k":null}],"m":[{"key":"p","value":"q"}]}`, `{}`)
	old.Alter(func(u *table.UpdateSchema) *table.UpdateSchema {
		return u.RenameColumn([]string{"l", "element", "k"}, "j").
			AddColumn([]string{"none"}, iceberg.UnknownType{}, "", false, nil).
			AddColumn([]string{"late"}, iceberg.PrimitiveTypes.Date, "", false, iceberg.DateLiteral(1))
	})
	requireRows(t, old, `{"at":"08:15:30.000001","b":true,"d":12.5,"day":"1969-12-31","f":0.5,"g":-2.25,`+
		`"l":[{"j":"a"},null,{}],"late":"1970-01-02","m":{"p":"q"},"ns":"1969-12-31T23:59:59.999999",`+
		`"ts":"2024-01-02T03:04:05.000000","tz":"2024-01-02T03:04:05.000000Z",`+
		`"u":"f79c3e09-677c-4bbd-a479-3f349cb785e7","x":"AAE=","y":"/w=="}`, `{"late":"1970-01-02"}`)
}

// addHiveFile adds a file as Hive writes it: without field ids, and without its partition's column.
func addHiveFile(t *testing.T, old *sourcetest.Table, format iceberg.FileFormat) {
	t.Helper()
	layout := arrow.NewSchema([]arrow.Field{{Name: "id", Type: arrow.PrimitiveTypes.Int16}, {Name: "other", Type: arrow.BinaryTypes.String}}, nil)
	rows, err := array.TableFromJSON(arrowmemory.DefaultAllocator, layout, []string{`[{"id":7,"other":"x"}]`})
	require.NoError(t, err)
	var contents strings.Builder
	require.NoError(t, pqarrow.WriteTable(rows, &contents, 10, nil, pqarrow.DefaultWriterProps()))
	path := filepath.Join(t.TempDir(), "day=1970-01-03%20.parquet")
	require.NoError(t, os.WriteFile(path, []byte(contents.String()), 0o600))
	file, err := iceberg.NewDataFileBuilder(old.Spec(), iceberg.EntryContentData, "file:"+path, format,
		map[int]any{1000: iceberg.Date(2)}, nil, nil, 1, int64(contents.Len()))
	require.NoError(t, err)
	old.Change(func(x *table.Transaction) error {
		return x.AddDataFiles(t.Context(), []iceberg.DataFile{file.Build()}, nil)
	})
}

func TestAMigratedFileIsReadByNameWithItsPartitionsValues(t *testing.T) {
	old := sourcetest.New(t, "2", sourcetest.Columns(t, "id long, day date"), byIdentity(2, "day"))
	addHiveFile(t, old, iceberg.ParquetFile)
	old.Alter(func(u *table.UpdateSchema) *table.UpdateSchema { return u.RenameColumn([]string{"id"}, "number") })
	requireRows(t, old, `{"day":"1970-01-03","number":7}`)
}

func TestWhatCannotBeReadIsRefusedAtTheStart(t *testing.T) {
	old := sourcetest.New(t, "2", sourcetest.Columns(t, "id long, day date"), byIdentity(2, "day"))
	addHiveFile(t, old, iceberg.OrcFile)
	_, err := open(t, old)
	require.ErrorContains(t, err, "Frazil reads only Parquet")

	_, err = open(t, sourcetest.New(t, "3", sourcetest.Columns(t, "place geometry")))
	require.ErrorContains(t, err, `column "place"`)

	opened, err := source.Open(t.Context(), source.Address{Metadata: old.MetadataLocation()})
	require.NoError(t, err)
	_, err = opened.Snapshot(t.Context(), source.Version{SnapshotID: 1}, ignoreProgress)
	require.ErrorIs(t, err, source.ErrExpired)
}

func TestADamagedFileIsAnError(t *testing.T) {
	old := sourcetest.New(t, "2", sourcetest.Columns(t, "id long, v string"))
	old.Change(func(x *table.Transaction) error {
		return x.SetProperties(iceberg.Properties{table.ParquetCompressionKey: "uncompressed"})
	})
	path := old.Insert(`{"id":1,"v":"a"}`, `{"id":2}`, `{"id":3,"v":"a"}`).DataFiles()[0]
	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	snapshot, err := open(t, old)
	require.NoError(t, err)
	failures := 0
	for at := range whole {
		damaged := slices.Clone(whole)
		damaged[at] ^= 0x15
		require.NoError(t, os.WriteFile(path, damaged, 0o600))
		if _, err := snapshot.FirstRows(t.Context()); err != nil {
			require.ErrorContains(t, err, path)
			failures++
		}
	}
	require.Positive(t, failures)
}

func TestATableElsewhereCannotNameLocalFiles(t *testing.T) {
	old := sourcetest.New(t, "2", sourcetest.Columns(t, "id long")).Insert(`{"id":1}`)
	metadata, err := json.Marshal(old.Metadata())
	require.NoError(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		elsewhere := strings.Replace(string(metadata), `"location":"`, `"location":"s3://old/`, 1)
		fmt.Fprintf(w, `{"metadata-location": "s3://old/v1.metadata.json", "metadata": %s}`, elsewhere)
	}))
	defer server.Close()
	opened, err := source.Open(t.Context(), source.Address{
		Table:   []string{"db", "orders"},
		Catalog: source.Catalog{URL: server.URL, Options: func() ([]rest.Option, error) { return nil, nil }},
	})
	require.NoError(t, err)
	_, err = opened.Snapshot(t.Context(), opened.Current(), ignoreProgress)
	require.ErrorContains(t, err, "nor a file of a table in a directory")
}

func TestALongValueThatADictionaryRepeatsMakesBatchesShort(t *testing.T) {
	const rows, valueBytes = 400, 64 << 10
	texts := array.NewStringBuilder(arrowmemory.DefaultAllocator)
	texts.AppendValues(slices.Repeat([]string{strings.Repeat("x", valueBytes)}, rows), nil)
	layout := arrow.NewSchema([]arrow.Field{{Name: "v", Type: arrow.BinaryTypes.String}}, nil)
	stored := array.NewTableFromSlice(layout, [][]arrow.Array{{texts.NewArray()}})
	var contents strings.Builder
	require.NoError(t, pqarrow.WriteTable(stored, &contents, rows, nil, pqarrow.DefaultWriterProps()))
	require.Less(t, contents.Len(), 4*valueBytes)
	path := filepath.Join(t.TempDir(), "repeated.parquet")
	require.NoError(t, os.WriteFile(path, []byte(contents.String()), 0o600))
	old := sourcetest.New(t, "2", sourcetest.Columns(t, "v string")).Change(func(x *table.Transaction) error {
		return x.AddFiles(t.Context(), []string{path}, nil, false)
	})
	snapshot, err := open(t, old)
	require.NoError(t, err)
	batch, err := snapshot.FirstRows(t.Context())
	require.NoError(t, err)
	require.Len(t, batch[0].Field("v")[0].Bytes, valueBytes)
	require.LessOrEqual(t, len(batch)*valueBytes, 16<<20)
}
