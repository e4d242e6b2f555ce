package main

import (
	"testing"
	"time"
)

func TestRecordWaitsForTheFirstLoadThatHoldsIt(t *testing.T) {
	at := time.UnixMilli
	loads := []sighting{
		{at(0), at(10), map[int32]int64{0: 5, 1: 9}},
		{at(10), at(30), map[int32]int64{0: 6, 1: 9}},
		{at(30), at(70), map[int32]int64{0: 6, 1: 10}},
	}
	for a, want := range map[ack]float64{
		{at(2), 0, 4}:  8,
		{at(2), 0, 5}:  28,
		{at(2), 1, 9}:  68,
		{at(12), 1, 8}: 0, // a snapshot may hold a record before its producer hears of it
	} {
		if got := summarize([]ack{a}, loads)["p99_ms"]; got != want {
			t.Errorf("offset %d of partition %d waited %v ms, want %v", a.offset, a.partition, got, want)
		}
	}
}
