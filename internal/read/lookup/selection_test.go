package lookup_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/read/lookup"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/tabletest"
	"github.com/frazil-io/frazil/internal/table/valueindex"
)

// page returns the column version of a page's rows, and the token of the next.
func page(t *testing.T, s *lookup.Service, sel lookup.Selection) (versions []int, next string) {
	t.Helper()
	answer, err := s.Lookup(t.Context(), lookup.Request{Table: tabletest.Name, Selection: &sel})
	require.NoError(t, err)
	return versionsOf(t, answer), answer.Next
}

func versionsOf(t *testing.T, answer lookup.Answer) (versions []int) {
	t.Helper()
	require.True(t, answer.IsPage)
	for _, row := range answer.Matches[0].Rows {
		version, err := strconv.Atoi(string(row.Text(answer.Schema.Find("version"))))
		require.NoError(t, err)
		versions = append(versions, version)
	}
	return versions
}

// indexedRow is a row of the model: a number that rises with each record, and the values at each indexed path.
type indexedRow struct {
	version int
	values  map[string][]string
}

// Every value is a digit, or has one at its end, so that the model can compare them as text.
var longStart = strings.Repeat("x", valueindex.MaxValueBytes-1)

func randomValue(random *rand.Rand, path string) string {
	digit := strconv.Itoa(random.IntN(10))
	switch path {
	case "url":
		return []string{"", longStart, longStart + "5", longStart + "5" + longStart}[random.IntN(4)] + digit
	case "price":
		return digit + ".5"
	case "payload.user.id":
		return digit + []string{"", "", "", ".50"}[random.IntN(4)] // of which the index is doubtful
	default:
		return digit
	}
}

var indexedPaths = []string{"n", "price", "url", "buyer.age", "tags", "lines.sku", "attrs.color", "payload.user.id"}

func randomRow(random *rand.Rand, version int) (indexedRow, string) {
	row, record := indexedRow{version, map[string][]string{}}, map[string]any{"version": version}
	for _, path := range indexedPaths {
		if random.IntN(5) == 0 || path == "buyer.age" && version < 60 { // that field is newer than its struct
			continue
		}
		value := randomValue(random, path)
		row.values[path] = []string{value}
		switch path {
		case "n", "price":
			record[path] = json.Number(value)
		case "url":
			record[path] = value
		case "buyer.age":
			record["buyer"] = map[string]any{"age": json.Number(value)}
		case "attrs.color":
			record["attrs"] = map[string]string{"color": value, "size": "3"}
		case "payload.user.id":
			record["payload"] = `{"id": 1, "user": {"id": ` + value + `}}`
		default:
			for range random.IntN(4) {
				row.values[path] = append(row.values[path], randomValue(random, path))
			}
		}
	}
	var lines []map[string]string
	for _, sku := range row.values["lines.sku"] {
		lines = append(lines, map[string]string{"sku": sku}, map[string]string{"note": "1"})
	}
	record["lines"], record["tags"] = lines, row.values["tags"]
	record["payload"] = cmp.Or(record["payload"], any([]string{"{", `{"user": 3}`}[random.IntN(2)]))
	record["buyer"] = cmp.Or(record["buyer"], any(json.RawMessage(`{"name": "4"}`)))
	text, _ := json.Marshal(record)
	return row, string(text)
}

func randomSelection(random *rand.Rand) (sel lookup.Selection) {
	sel.Path, sel.Descending = indexedPaths[random.IntN(len(indexedPaths))], random.IntN(2) == 0
	sel.Limit = 1 + random.IntN(1<<random.IntN(8))
	for range random.IntN(2) * (1 + random.IntN(3)) {
		sel.Equal = append(sel.Equal, []byte(randomValue(random, sel.Path)))
	}
	for _, bound := range []**lookup.Bound{&sel.Lower, &sel.Upper} {
		if sel.Equal == nil && random.IntN(3) > 0 {
			*bound = &lookup.Bound{Value: []byte(randomValue(random, sel.Path)), IsOpen: random.IntN(2) == 0}
		}
	}
	return sel
}

func isSelected(sel lookup.Selection, value string) bool {
	isWithin := func(b *lookup.Bound, sign int) bool {
		return b == nil || sign*strings.Compare(value, string(b.Value)) > 0 || !b.IsOpen && value == string(b.Value)
	}
	isValue := func(text []byte) bool { return string(text) == value }
	return (sel.Equal == nil || slices.ContainsFunc(sel.Equal, isValue)) && isWithin(sel.Lower, 1) && isWithin(sel.Upper, -1)
}

// selected returns the versions of the rows that match, in the order of the first value that does.
func selected(rows map[int]indexedRow, sel lookup.Selection) (versions []int) {
	type entry struct {
		value   string
		version int
	}
	var entries []entry
	for _, row := range rows {
		for _, value := range row.values[sel.Path] {
			if isSelected(sel, value) {
				entries = append(entries, entry{value, row.version})
			}
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(cmp.Compare(a.value, b.value), a.version-b.version) })
	if sel.Descending {
		slices.Reverse(entries)
	}
	for _, e := range entries {
		if !slices.Contains(versions, e.version) {
			versions = append(versions, e.version)
		}
	}
	return versions
}

// checkFindIndexed requires that the index alone finds every row, and nothing else if it says that it is exact.
func checkFindIndexed(t *testing.T, source *tabletest.Source, sel lookup.Selection, want []int) {
	at, err := source.Load(t.Context(), tabletest.Name)
	require.NoError(t, err)
	defer at.Release()
	indexes := at.Indexes()
	path := indexes[slices.IndexFunc(indexes, func(x table.IndexInfo) bool { return x.Name == sel.Path })].Paths[0]
	q := table.IndexQuery{Index: sel.Path, Descending: sel.Descending, Limit: sel.Limit}
	for _, text := range sel.Equal {
		n, _ := column.Parse(string(text), path.Type)
		q.Ranges = append(q.Ranges, table.IndexRange{Equal: []column.Node{n}})
	}
	found, err := at.FindIndexed(t.Context(), q, nil)
	require.NoError(t, err)
	var got []int
	for _, seq := range found.Seqs {
		got = append(got, int(seq)) // each record has taken one seq
	}
	if found.Exact {
		require.Equal(t, want[:min(len(want), sel.Limit)], got, "%+v", sel)
		require.Equal(t, len(want) > sel.Limit, found.More)
	} else if !found.More {
		require.Subset(t, got, want)
	}
	require.True(t, found.Exact || sel.Path == "url" || sel.Path == "payload.user.id")
}

func TestIndexAgreesWithTheModelPageByPageWhileTheTableChanges(t *testing.T) {
	for _, mode := range []schema.Mode{schema.Keyed, schema.Append} {
		random := rand.New(rand.NewPCG(uint64(len(mode)), 5))
		source := tabletest.New(t, decode.Options{Mode: mode, Columns: map[string]string{"attrs": "map<string,string>"}})
		source.SetIndex(indexedPaths...)
		service, rows, version := newService(source, ampleCache), map[int]indexedRow{}, 0
		write := func(records int) {
			for range records {
				version++
				id := map[schema.Mode]int{schema.Keyed: random.IntN(120), schema.Append: version}[mode]
				r := tabletest.Record{Key: fmt.Sprintf(`{"id": %d}`, id)}
				delete(rows, id)
				if mode == schema.Append || version == 1 || random.IntN(5) > 0 {
					rows[id], r.Value = randomRow(random, version)
				}
				source.Append(r)
			}
			source.Commit()
		}
		write(50)
		write(50)
		for step := range 150 {
			sel, unchanged := randomSelection(random), maps.Clone(rows)
			if sel.Equal != nil {
				checkFindIndexed(t, source, sel, selected(rows, sel))
			}
			var got []int
			for pages := 0; pages == 0 || sel.After != ""; pages++ {
				var versions []int
				versions, sel.After = page(t, service, sel)
				require.Subset(t, selected(rows, sel), versions, "%+v", sel)
				require.True(t, len(versions) == sel.Limit || sel.After == "")
				got = append(got, versions...)
				if pages == 0 && step%3 == 0 {
					write(4)
				}
			}
			maps.DeleteFunc(unchanged, func(id int, row indexedRow) bool { return rows[id].version != row.version })
			want := selected(unchanged, sel)
			got = slices.DeleteFunc(got, func(version int) bool { return !slices.Contains(want, version) })
			if sel.Path == "url" || sel.Path == "payload.user.id" { // which have values that are out of order
				slices.Sort(got)
				slices.Sort(want)
			}
			require.Equal(t, fmt.Sprint(want), fmt.Sprint(got), "%s: %+v", mode, sel)
			if step%20 == 0 {
				source.Maintain()
			}
		}
	}
}

func equalTo(path string, values ...string) (sel lookup.Selection) {
	sel.Path = path
	for _, value := range values {
		sel.Equal = append(sel.Equal, []byte(value))
	}
	return sel
}

func TestValuesOfEachTypeAreGivenAsTheirColumnsShowThem(t *testing.T) {
	source := tabletest.New(t, decode.Options{Columns: map[string]string{
		"day": "date", "at": "timestamptz", "price": "decimal(9,2)", "small": "float", "raw": "binary", "x": "double",
	}})
	source.SetIndex("day", "at", "price", "small", "raw", "x", "on", "huge", "_kafka_offset")
	huge := make([]int, valueindex.MaxValuesPerRow+1)
	for i := range huge {
		huge[i] = i
	}
	hugeText, _ := json.Marshal(huge)
	source.Commit(
		tabletest.Record{Key: "a", Value: `{"version": 1, "day": "2026-01-31", "at": "2026-01-31T10:00:00Z", "price": 1.5,
			"small": 0.1, "raw": "AAE=", "x": -0.0, "on": true, "huge": ` + string(hugeText) + `}`},
		tabletest.Record{Key: "b", Value: `{"version": 2, "price": -1.5, "x": "NaN", "on": false, "huge": [-1]}`})
	service := newService(source, ampleCache)
	for _, c := range []struct {
		path, value string
		want        []int
	}{
		{"day", "2026-01-31", []int{1}}, {"at", "2026-01-31T11:00:00+01:00", []int{1}}, {"price", "-1.500", []int{2}},
		{"small", "0.1", []int{1}}, {"raw", "AAE=", []int{1}}, {"x", "0", []int{1}}, {"x", "nan", []int{2}},
		{" ON", "FALSE", []int{2}}, {"huge", "4096", []int{1}}, {"huge", "-1", []int{2}}, {"huge", "4097", nil},
		{"_kafka_offset", "1", []int{2}},
	} {
		got, _ := page(t, service, equalTo(c.path, c.value))
		require.Equal(t, c.want, got, "%+v", c)
	}
}

func TestMistakesInASelectionNameTheWayOut(t *testing.T) {
	source := tabletest.New(t, decode.Options{})
	source.SetIndex("n", "buyer", "later")
	source.Commit(tabletest.Record{Key: "a", Value: `{"version": 1, "n": 1, "m": 1, "buyer": {"age": 1}}`})
	service := newService(source, ampleCache)
	for says, sel := range map[string]lookup.Selection{
		"add it to the setting index": equalTo("m", "1"),
		"name a field or a key":       equalTo("buyer", "1"),
		"must be of type long":        equalTo("n", "1", "x"),
		"at most 10000 values":        equalTo("n", make([]string, lookup.MaxRows+1)...),
		"from 1 to 10000":             {Path: "n", Limit: lookup.MaxRows + 1},
		"at most 1024 bytes":          equalTo("n"+strings.Repeat(".", 1024), "1"),
		"the value of next":           {Path: "n", After: "?"},
	} {
		requireMistake(t, service, lookup.Request{Table: tabletest.Name, Selection: &sel}, says)
	}
	got, _ := page(t, service, equalTo("later", "1"))
	require.Empty(t, got, "no row has that column yet")
}

func TestIndexAgreesWithTheScanThatFindsKeysUntilItIsBuilt(t *testing.T) {
	source := tabletest.New(t, decode.Options{Mask: map[string]string{"secret": "drop"}, MaskKey: "0123456789abcdef"}, "shop")
	long := strings.Repeat("x", 2*valueindex.MaxValueBytes)
	records := make([]tabletest.Record, 100_001) // more than a reader indexes itself
	for i := range records {
		records[i] = tabletest.Record{Key: fmt.Sprintf(`{"shop": %d, "id": "%d"}`, i/2, i), Value: `{"v": 1}`}
	}
	source.Commit(append(records,
		tabletest.Record{Key: `{"shop": 7, "id": "14"}`},
		tabletest.Record{Key: `{"shop": null, "id": "a"}`, Value: `{"v": 2}`},
		tabletest.Record{Key: `{"shop": 9, "id": "` + long + `"}`, Value: `{"v": 3}`})...)
	service := newService(source, 600)
	for range 2 {
		require.Equal(t, [][]string{
			{`{"v":1,"shop":7,"id":"15"}`}, {`{"v":1,"shop":8,"id":"17"}`}, nil, {`{"v":2,"shop":null,"id":"a"}`},
			{`{"v":3,"shop":9,"id":"` + long + `"}`}, nil,
		}, find(t, service, "7", "8:17", "7:14", `{"shop": null}`, "9:"+long, "9:"+long+"y"))
		source.Maintain()
	}
}
