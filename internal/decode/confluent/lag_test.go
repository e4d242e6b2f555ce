package confluent

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	young = time.Second
	old   = time.Hour
)

// askAt asks for an id as for a record of the age.
func askAt(t *testing.T, r *Registry, c *Cursor, id uint32, age time.Duration) error {
	t.Helper()
	_, _, err := r.Plan(t.Context(), c, frame(id, "\x00"), nil, r.now().Add(-age).UnixMilli())
	return err
}

func notFound(w http.ResponseWriter) {
	http.Error(w, `{"error_code":40403,"message":"Schema not found"}`, http.StatusNotFound)
}

// lagging returns a registry whose node has the paths with the prefix only once the lag has passed.
func lagging(t *testing.T, prefix string, lag time.Duration) (r *Registry) {
	t.Helper()
	r, _ = start(t, func(w http.ResponseWriter, request *http.Request) {
		if strings.HasPrefix(request.URL.Path, prefix) && r.now().Sub(epoch) < lag {
			notFound(w)
			return
		}
		serve(w, request)
	})
	return r
}

func TestALaggingNodeIsWaitedFor(t *testing.T) {
	for name, c := range map[string]struct {
		missing  string
		age, lag time.Duration
	}{
		"a young record":                    {"/schemas", young, defaultMaxLag},
		"a timestamp from the future":       {"/schemas", -old, defaultMaxLag},
		"no timestamp":                      {"/schemas", epoch.Sub(time.UnixMilli(-1)), defaultMaxLag},
		"a new record with an old stamp":    {"/schemas", old, defaultMaxLag / oldRecordShare},
		"a reference that is not there yet": {"/subjects/size", young, defaultMaxLag},
	} {
		r := lagging(t, c.missing, c.lag)
		if err := askAt(t, r, NewCursor(""), 2, c.age); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestABackfillTriesAnotherNode(t *testing.T) {
	var (
		mu          sync.Mutex
		laggingPeer string // A balancer keeps a connection with one node.
	)
	r, _ := start(t, func(w http.ResponseWriter, request *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if laggingPeer == "" || laggingPeer == request.RemoteAddr {
			laggingPeer = request.RemoteAddr
			notFound(w)
			return
		}
		_, _ = w.Write([]byte(`{"schema":"\"long\""}`))
	})
	if err := askAt(t, r, NewCursor("t-value"), 100_001, old); err != nil || r.now() != epoch {
		t.Errorf("got %v after %v", err, r.now().Sub(epoch))
	}
}

func TestUnknownIDsHoldATableUpOnlyBriefly(t *testing.T) {
	const ids = 200
	for name, c := range map[string]struct {
		first    uint32
		age, max time.Duration
	}{
		"old records":                {1000, old, 0},
		"young records":              {1000, young, defaultMaxLag},
		"likely ids from the future": {8, -old, maxVainWaits * defaultMaxLag},
	} {
		r, requests := start(t, serve)
		for id := range uint32(ids) {
			if err := askAt(t, r, NewCursor(""), c.first+id, c.age); !IsUnknown(err) {
				t.Fatalf("%s: got %v", name, err)
			}
		}
		if waited := r.now().Sub(epoch); waited > c.max || requests.Load() > 2*ids {
			t.Errorf("%s: waited %v, and made %d requests", name, waited, requests.Load())
		}
	}
}

func TestTheRecordsOfOneCursorShareAWait(t *testing.T) {
	r, _ := start(t, serve)
	c := NewCursor("")
	for id := range uint32(10) {
		_ = askAt(t, r, c, 8+id, young)
	}
	if waited := r.now().Sub(epoch); waited != defaultMaxLag {
		t.Errorf("waited %v", waited)
	}
}

func TestKeysThatOnlyLookFramedAreWaitedForOnce(t *testing.T) {
	r, _ := start(t, serve)
	for id := range uint32(3) {
		c := NewCursor("t-key")
		c.Guessing = true
		_ = askAt(t, r, c, 8+id, young) // ids that are likely to be given out next
		_ = r.sleep(t.Context(), 2*lagPeriod)
	}
	if waited := r.now().Sub(epoch) - 6*lagPeriod; waited != defaultMaxLag {
		t.Errorf("waited %v", waited)
	}
}

func TestGarbageDoesNotUseUpTheWaitForANewSchema(t *testing.T) {
	r := lagging(t, "/schemas/ids/2", defaultMaxLag+10*time.Second)
	for id := range uint32(50) {
		_ = askAt(t, r, NewCursor(""), 1000+id, young)
	}
	if err := askAt(t, r, NewCursor(""), 2, young); err != nil {
		t.Error(err)
	}
}

func TestAWaitEndsWithItsContext(t *testing.T) {
	r, _ := start(t, serve)
	ctx, cancel := context.WithCancel(t.Context())
	r.sleep = func(ctx context.Context, _ time.Duration) error {
		cancel()
		return sleep(ctx, time.Hour)
	}
	if _, _, err := r.Plan(ctx, NewCursor(""), frame(9, ""), nil, 0); !errors.Is(err, ErrUnavailable) {
		t.Errorf("got %v, which would reject the record", err)
	}
}
