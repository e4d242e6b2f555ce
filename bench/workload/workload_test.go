package workload_test

import (
	"encoding/json"
	"testing"

	"github.com/frazil-io/frazil/bench/workload"
)

func TestReplayGivesTheLiveRows(t *testing.T) {
	w := workload.New(workload.JSON, 50_000, 10_000)
	table := map[string]int{}
	deletes, size := 0, 0
	for i := range w.All() {
		key, value := w.Record(i)
		if value == nil {
			delete(table, string(key))
			deletes++
			continue
		}
		if !json.Valid(value) {
			t.Fatalf("record %d is not JSON: %s", i, value)
		}
		table[string(key)] = i
		size += len(value)
	}
	if mean := size / (w.Records - deletes); deletes < 4800 || deletes > 5200 || mean < 260 || mean > 280 {
		t.Errorf("%d deletes in %d records, and %d bytes a row", deletes, w.Records, mean)
	}
	for i := range w.Live() {
		key, _ := w.Record(i)
		if last, ok := table[string(key)]; !ok || last != i {
			t.Fatalf("record %d is not the last of %s", i, key)
		}
		delete(table, string(key))
	}
	if len(table) > 0 {
		t.Errorf("Live leaves out %d keys", len(table))
	}
}

func TestGroupsHaveTheirSizesAndUpdatesChangeOnlyTheTime(t *testing.T) {
	type order struct {
		ID       int     `json:"id"`
		Customer int     `json:"customer_id"`
		Shop     int     `json:"shop_id"`
		Total    float64 `json:"total"`
		Note     string  `json:"note"`
	}
	w := workload.Workload{Seed: 1, Records: 12_000, Keys: 10_000, Columns: 13, Grouped: true}
	orders, customers, shops := map[int]order{}, map[int]int{}, map[int]int{}
	for i := range w.All() {
		_, value := w.Record(i)
		var o order
		if err := json.Unmarshal(value, &o); err != nil {
			t.Fatal(err)
		}
		if i < w.Keys {
			orders[o.ID] = o
			customers[o.Customer]++
			shops[o.Shop]++
		} else if o != orders[o.ID] {
			t.Fatalf("record %d turns %v into %v", i, orders[o.ID], o)
		}
	}
	if len(customers) < 995 || len(customers) > 1000 || len(shops) != 10 || shops[0] < 900 || shops[0] > 1100 {
		t.Errorf("there are %d customers, and the shops have these rows: %v", len(customers), shops)
	}
}
