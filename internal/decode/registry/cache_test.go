package registry

import (
	"errors"
	"testing"
)

func TestFailuresAreRememberedBriefly(t *testing.T) {
	r, requests := lagging(0)
	_ = askAt(t, r, NewCursor(""), 99, recent) // The first time, it is waited for.
	*requests = 0
	for round := range 2 {
		_ = r.Sleep(t.Context(), failureTTL+1)
		for _, id := range []uint32{99, brokenID, 99, brokenID} {
			if askAt(t, r, NewCursor(""), id, recent) == nil {
				t.Fatalf("schema %d compiled", id)
			}
		}
		if *requests != 2*(round+1) {
			t.Errorf("%d requests by round %d", *requests, round)
		}
	}
}

func TestGarbageDoesNotPushOutSchemas(t *testing.T) {
	r, requests := lagging(0)
	first := askAt(t, r, NewCursor(""), 1, recent)
	const garbage = 3 * maxSchemas
	for id := range uint32(garbage) {
		_ = askAt(t, r, NewCursor(""), 1<<31+id, recent)
	}
	err := errors.Join(first, askAt(t, r, NewCursor(""), 1, recent))
	if err != nil || *requests != 1+garbage || len(r.answers) > maxSchemas {
		t.Errorf("%d requests and %d entries, with error %v", *requests, len(r.answers), err)
	}
}

func TestIDsOfDifferentKindsAreUnrelated(t *testing.T) {
	r, requests := lagging(0)
	c := NewCursor("")
	for _, kind := range []string{"global id", "content id", "global id"} {
		if _, err := r.Find(t.Context(), c, ID{Kind: kind, Number: 1}, 0); err != nil {
			t.Fatal(err)
		}
	}
	if *requests != 2 {
		t.Errorf("%d requests for two ids", *requests)
	}
}
