package nexmark

import (
	"encoding/json"
	"maps"
	"reflect"
	"testing"
)

func TestEventsHaveNexmarksProportions(t *testing.T) {
	stream, counts := New(1, 10_000), map[string]int{}
	stream.Skip(5000)
	for table, row := range stream.Rows() {
		counts[table]++
		if !json.Valid(row) {
			t.Fatalf("a row of %s is not JSON: %s", table, row)
		}
	}
	if want := map[string]int{"person": 100, "auction": 300, "bid": 4600}; !maps.Equal(counts, want) {
		t.Errorf("the tables have %v rows, want %v", counts, want)
	}
}

func TestSkippingContinuesTheSameStream(t *testing.T) {
	whole := New(1, 10_000)
	for i := range 120 {
		skipped := New(1, 10_000)
		skipped.Skip(i)
		if got, want := skipped.Next(), whole.Next(); !reflect.DeepEqual(got, want) {
			t.Fatalf("event %d is %s, want %s", i, got.Value, want.Value)
		}
	}
}
