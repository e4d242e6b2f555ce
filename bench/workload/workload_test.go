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
