package shop

import (
	"cmp"
	"encoding/json"
	"maps"
	"testing"
)

func TestTheEventsLeaveTheRows(t *testing.T) {
	const events = 3000
	stream, skipped := New(1, 200), New(1, 200)
	replayed := map[string]string{} // by table and key
	for i := range events {
		e := stream.Next()
		var envelope struct{ Before, After json.RawMessage }
		if err := json.Unmarshal(e.Value, &envelope); err != nil {
			t.Fatal(err)
		}
		key := e.Table + string(e.Key)
		if last := cmp.Or(replayed[key], "null"); string(envelope.Before) != last {
			t.Fatalf("event %d has the row %s before it, want %s", i, envelope.Before, last)
		}
		replayed[key] = string(envelope.After)
	}
	got, want := map[string]bool{}, map[string]bool{}
	for _, row := range replayed {
		want[row] = true
	}
	delete(want, "null")
	skipped.Skip(events)
	for _, row := range skipped.Rows() {
		got[string(row)] = true
	}
	if !maps.Equal(got, want) {
		t.Errorf("the stream has %d rows, which differ from the %d that its events leave", len(got), len(want))
	}
}
