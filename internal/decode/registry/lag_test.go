package registry

import (
	"context"
	"errors"
	"testing"
	"time"
)

const (
	recent = time.Second
	old    = time.Hour
)

var epoch = time.Date(2026, 1, 31, 0, 0, 0, 0, time.UTC)

// brokenID is the id of a schema that does not compile.
const brokenID = 5

// lagging returns the cache of a registry that has schema 1, and schema 2 once the lag has passed,
// and a count of its requests. Time passes only while the cache sleeps.
func lagging(lag time.Duration) (r *Cache, requests *int) {
	var slept time.Duration
	requests = new(int)
	r = NewCache(func(_ context.Context, name Name) (*Schema, error) {
		*requests++
		switch id := name.ID.Number; {
		case id == 1, id == 2 && slept >= lag:
			return (&Source{Text: `"long"`}).Compile()
		case id == brokenID:
			return (&Source{Text: `{`}).Compile()
		default:
			return nil, ErrNotFound
		}
	}, func() {}, 0)
	r.Now = func() time.Time { return epoch.Add(slept) }
	r.Sleep = func(_ context.Context, d time.Duration) error {
		slept += d
		return nil
	}
	return r, requests
}

// askAt asks for an id as for a record of the age.
func askAt(t *testing.T, r *Cache, c *Cursor, id uint32, age time.Duration) error {
	t.Helper()
	_, err := r.Find(t.Context(), c, ID{Number: int64(int32(id))}, r.Now().Add(-age).UnixMilli())
	return err
}

func TestALaggingNodeIsWaitedFor(t *testing.T) {
	for name, c := range map[string]struct {
		age, lag time.Duration
	}{
		"a young record":                 {recent, defaultMaxLag},
		"a timestamp from the future":    {-old, defaultMaxLag},
		"no timestamp":                   {epoch.Sub(time.UnixMilli(-1)), defaultMaxLag},
		"a new record with an old stamp": {old, defaultMaxLag / oldRecordShare},
	} {
		r, _ := lagging(c.lag)
		if err := askAt(t, r, NewCursor(""), 2, c.age); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestUnknownIDsHoldATableUpOnlyBriefly(t *testing.T) {
	const ids = 200
	for name, c := range map[string]struct {
		first    uint32
		age, max time.Duration
	}{
		"old records":                {1000, old, 0},
		"young records":              {1000, recent, defaultMaxLag},
		"likely ids from the future": {8, -old, maxFailedWaits * defaultMaxLag},
	} {
		r, requests := lagging(0)
		for id := range uint32(ids) {
			if err := askAt(t, r, NewCursor(""), c.first+id, c.age); !IsUnknown(err) {
				t.Fatalf("%s: got %v", name, err)
			}
		}
		if waited := r.Now().Sub(epoch); waited > c.max || *requests > 2*ids {
			t.Errorf("%s: waited %v, and made %d requests", name, waited, *requests)
		}
	}
}

func TestTheRecordsOfOneCursorShareAWait(t *testing.T) {
	r, _ := lagging(0)
	c := NewCursor("")
	for id := range uint32(10) {
		_ = askAt(t, r, c, 8+id, recent)
	}
	if waited := r.Now().Sub(epoch); waited != defaultMaxLag {
		t.Errorf("waited %v", waited)
	}
}

func TestKeysThatOnlyLookFramedAreWaitedForOnce(t *testing.T) {
	r, _ := lagging(0)
	for id := range uint32(3) {
		c := NewCursor("t-key")
		c.Guessing = true
		_ = askAt(t, r, c, 8+id, recent) // ids that are likely to be given out next
		_ = r.Sleep(t.Context(), 2*lagPeriod)
	}
	if waited := r.Now().Sub(epoch) - 6*lagPeriod; waited != defaultMaxLag {
		t.Errorf("waited %v", waited)
	}
}

func TestGarbageDoesNotUseUpTheWaitForANewSchema(t *testing.T) {
	r, _ := lagging(defaultMaxLag + 10*time.Second)
	for id := range uint32(50) {
		_ = askAt(t, r, NewCursor(""), 1000+id, recent)
	}
	if err := askAt(t, r, NewCursor(""), 2, recent); err != nil {
		t.Error(err)
	}
}

func TestAWaitEndsWithItsContext(t *testing.T) {
	r, _ := lagging(0)
	ctx, cancel := context.WithCancel(t.Context())
	r.Sleep = func(ctx context.Context, _ time.Duration) error {
		cancel()
		return sleep(ctx, time.Hour)
	}
	if _, err := r.Find(ctx, NewCursor(""), ID{Number: 9}, 0); !errors.Is(err, ErrUnavailable) {
		t.Errorf("got %v, which would reject the record", err)
	}
}
