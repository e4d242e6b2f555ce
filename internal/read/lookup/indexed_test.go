package lookup_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/read/lookup"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/tabletest"
)

func TestAPathIsNeverAnsweredForAnotherThatDiffersInCase(t *testing.T) {
	source := tabletest.New(t, decode.Options{Columns: map[string]string{"attrs": "map<string,string>"}})
	source.SetIndex("userId", "attrs.color", "Customer")
	source.Commit(tabletest.Record{
		Key: "a", Value: `{"version": 1, "userId": 1, "userid": 2, "customer": 1, "attrs": {"color": "1", "Color": "2"}}`,
	})
	service := newService(source, ampleCache)
	for _, path := range []string{"userid", "attrs.Color", "customer", "Customer"} {
		sel := equalTo(path, "1")
		requireMistake(t, service, lookup.Request{Table: tabletest.Name, Selection: &sel}, "add it to the setting index")
	}
	for _, path := range []string{"userId", "USERID", " attrs.color", "ATTRS.color"} {
		got, _ := page(t, service, equalTo(path, "1"))
		require.Equal(t, []int{1}, got, path)
	}
}

func TestAnIndexFollowsAColumnThatHadNoTypeAndGrows(t *testing.T) {
	source := tabletest.New(t, decode.Options{})
	source.SetIndex("n", "tags", "buyer.age", "lines.sku")
	service := newService(source, ampleCache)
	var want []int
	for version, fields := range []string{
		`"n": null, "tags": null, "buyer": null, "lines": null`,
		`"tags": [null], "buyer": {}, "lines": [{}]`,
		`"buyer": {"name": "a", "age": null}, "lines": [{"sku": null}]`,
		`"n": 7, "tags": [7], "buyer": {"age": 7}, "lines": [{"note": 1}, {"sku": 7}]`,
		`"n": 7, "tags": [7], "buyer": {"a": 1, "age": 7}, "lines": [{"a": 1, "sku": 7}], "later": 1`,
	} {
		source.Commit(tabletest.Record{Key: fmt.Sprint(version), Value: fmt.Sprintf(`{"version": %d, %s}`, version, fields)})
		if version >= 3 {
			want = append(want, version)
		}
		for _, path := range []string{"n", "tags", "buyer.age", "lines.sku"} {
			got, _ := page(t, service, equalTo(path, "7"))
			require.Equal(t, want, got, "%s after %s", path, fields)
		}
	}
}

func TestAKeyWithANestedFieldIsFoundByItsColumns(t *testing.T) {
	source := tabletest.New(t, decode.Options{Mask: map[string]string{"secret": "drop"}, MaskKey: "0123456789abcdef"}, "shop")
	source.Commit(tabletest.Record{Key: `{"shop": {"a": 1, "b": [2]}, "id": 1}`, Value: `{"v": 1}`})
	source.Commit(tabletest.Record{Key: `{"shop": {"a": 1, "c": "x"}, "id": 1}`, Value: `{"v": 2}`})
	found := find(t, newService(source, ampleCache),
		`{"shop": {"b": [2], "a": 1}, "id": 1}`, `{"shop": {"a": 1, "c": "x"}}`, `{"shop": {"a": 1}}`)
	require.Equal(t, [][]string{
		{`{"v":1,"shop":{"a":1,"b":[2],"c":null},"id":1}`}, {`{"v":2,"shop":{"a":1,"b":null,"c":"x"},"id":1}`}, nil,
	}, found)
}

// slowSource takes a second for each snapshot, and counts the waits for its topic.
type slowSource struct {
	*tabletest.Source
	catchUps int
}

func (s *slowSource) Load(ctx context.Context, name string) (table.Loaded, error) {
	s.catchUps++
	return s.Recent(ctx, name)
}

func (s *slowSource) Recent(ctx context.Context, name string) (table.Loaded, error) {
	time.Sleep(time.Second)
	return s.Source.Recent(ctx, name)
}

func TestALookupWaitsTenSecondsInAllForItsIndex(t *testing.T) {
	tabletest.WithFakeClock(t, func(t *testing.T) {
		source := &slowSource{Source: tabletest.New(t, decode.Options{})}
		source.SetIndex("n")
		records := make([]tabletest.Record, 100_001) // more than a reader indexes itself
		for i := range records {
			records[i] = tabletest.Record{Key: fmt.Sprint(i), Value: `{"n": 1}`}
		}
		source.Commit(records...)
		service := lookup.New(source, ampleCache, memory.Readers{})
		sel, began := equalTo("n", "1"), time.Now()
		_, err := service.Lookup(t.Context(), lookup.Request{Table: tabletest.Name, Selection: &sel, Fresh: true})
		require.ErrorIs(t, err, table.ErrIndexNotBuilt)
		require.InDelta(t, 11, time.Since(began).Seconds(), 1.1)
		require.Equal(t, 1, source.catchUps)
	})
}

func TestAPageOfLargeRowsIsShorterAndLosesNone(t *testing.T) {
	source := tabletest.New(t, decode.Options{})
	source.SetIndex("shop")
	var want []int
	for version := range 9 {
		want = append(want, version)
		value := fmt.Sprintf(`{"version": %d, "shop": 1, "pad": "%s"}`, version, strings.Repeat("x", 256<<10))
		source.Append(tabletest.Record{Key: strconv.Itoa(version), Value: value})
	}
	source.Commit()
	service, sel := newService(source, ampleCache), equalTo("shop", "1")
	asked := lookup.Request{Table: tabletest.Name, Selection: &sel, SpentBytes: lookup.MaxBytes - 1<<20}
	var got []int
	for isLast := false; !isLast; {
		answer, err := service.Lookup(t.Context(), asked)
		require.NoError(t, err)
		require.LessOrEqual(t, answer.TextBytes(), 1<<20)
		got = append(got, versionsOf(t, answer)...)
		sel.After, isLast = answer.Next, answer.Next == ""
	}
	require.Equal(t, want, got)

	asked.SpentBytes = lookup.MaxBytes - 1<<10 // so that not even one row fits
	requireMistake(t, service, asked, "64 MiB")
}
