package main

import (
	"testing"
	"time"
)

func TestEventWaitsForTheFirstReadThatStartsAfterItsAck(t *testing.T) {
	at := time.UnixMilli
	reads := []read{{at(0), at(10)}, {at(10), at(30)}, {at(30), at(70)}}
	for ack, want := range map[int64]float64{2: 28, 10: 20, 11: 59} {
		if got := summarize([]time.Time{at(ack)}, reads)["p99_ms"]; got != want {
			t.Errorf("an event acked at %d ms waited %v ms, want %v", ack, got, want)
		}
	}
}
