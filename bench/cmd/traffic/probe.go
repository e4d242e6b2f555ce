package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/frazil-io/frazil/bench/latency"
)

// patience is how long a table may take to show its first record, and its last.
const patience = 2 * time.Minute

type probeCommand struct {
	Rate      int    `required:"" help:"Records a second."`
	URL       string `xor:"table" required:"" help:"The table in a REST catalog."`
	Consumer  bool   `xor:"table" required:"" help:"Time a plain consumer of the topic instead."`
	Directory string `xor:"table" required:"" help:"The table in a Hadoop catalog. Its topic has one partition and no deletes."`
}

type ack struct {
	at        time.Time
	partition int32
	offset    int64
}

// sighting is what one load of the table showed.
type sighting struct {
	start, end time.Time
	offsets    map[int32]int64 // the next of each partition
}

func (c probeCommand) Run(ctx context.Context, o *options) error {
	look, stop, err := c.newWatcher(ctx, o)
	if err != nil {
		return err
	}
	defer stop()
	// The first record goes alone, so that making the table is not timed.
	first := *o
	first.workload.Records = 1
	if _, err := (produceCommand{}).send(ctx, &first, func(*kgo.Record) {}); err != nil {
		return err
	}
	if _, err := c.watch(ctx, look, 1); err != nil {
		return err
	}

	acks := make([]ack, 0, o.workload.Records)
	var sightings []sighting
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		_, err := produceCommand{From: 1, Rate: c.Rate}.send(ctx, o, func(r *kgo.Record) {
			acks = append(acks, ack{time.Now(), r.Partition, r.Offset})
		})
		return err
	})
	group.Go(func() (err error) {
		sightings, err = c.watch(ctx, look, o.workload.Records)
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return answer(summarize(acks, sightings))
}

// summarize times each record from its ack to the end of the first load that held it.
func summarize(acks []ack, sightings []sighting) map[string]float64 {
	var waits, loads []time.Duration
	for _, a := range acks {
		i, _ := slices.BinarySearchFunc(sightings, a, func(s sighting, a ack) int {
			return cmp.Compare(s.offsets[a.partition], a.offset+1)
		})
		waits = append(waits, max(sightings[i].end.Sub(a.at), 0))
	}
	for _, s := range sightings {
		loads = append(loads, s.end.Sub(s.start))
	}
	return map[string]float64{
		"p50_ms": latency.Millis(waits, 50), "p99_ms": latency.Millis(waits, 99),
		"load_p50_ms": latency.Millis(loads, 50), "load_p99_ms": latency.Millis(loads, 99),
	}
}

// newWatcher returns the function that looks at the table once, and one to call when that is no longer needed.
func (c probeCommand) newWatcher(
	ctx context.Context, o *options,
) (look func() (sighting, error), stop func(), err error) {
	switch {
	case c.Consumer:
		client, err := newConsumer(o)
		if err != nil {
			return nil, nil, err
		}
		offsets := map[int32]int64{}
		return func() (sighting, error) { return poll(ctx, client, offsets) }, client.Close, nil
	case c.Directory != "":
		return c.loadDirectory, func() {}, nil
	default:
		table := newLoader(c.URL)
		return func() (sighting, error) { return loadOffsets(table) }, func() {}, nil
	}
}

// watch looks at the table again and again, until it holds so many records.
func (c probeCommand) watch(ctx context.Context, look func() (sighting, error), records int) ([]sighting, error) {
	deadline := time.Now().Add(patience + time.Duration(records/c.Rate)*time.Second)
	var all []sighting
	for held := int64(0); held < int64(records); {
		if ctx.Err() != nil || time.Now().After(deadline) {
			return nil, fmt.Errorf("the table holds only %d of %d records", held, records)
		}
		s, err := look()
		if errors.Is(err, fs.ErrNotExist) {
			continue // not made yet, or its version hint is being replaced
		} else if err != nil {
			return nil, err
		}
		all, held = append(all, s), 0
		for _, next := range s.offsets {
			held += next
		}
	}
	return all, nil
}

type metadata struct {
	Current   int64 `json:"current-snapshot-id"`
	Snapshots []struct {
		ID      int64   `json:"snapshot-id"`
		Summary summary `json:"summary"`
	}
}

type summary struct {
	Records int64 `json:"total-records,string"`
}

func (m metadata) summary() summary {
	for _, s := range m.Snapshots {
		if s.ID == m.Current {
			return s.Summary
		}
	}
	return summary{}
}

// poll waits for a consumer's next records, and moves the offsets past them.
func poll(ctx context.Context, client *kgo.Client, offsets map[int32]int64) (sighting, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	start := time.Now()
	fetches := client.PollFetches(ctx)
	end := time.Now()
	fetches.EachRecord(func(r *kgo.Record) { offsets[r.Partition] = r.Offset + 1 })
	return sighting{start, end, maps.Clone(offsets)}, fetches.Err()
}

func loadOffsets(table *loader) (sighting, error) {
	s := sighting{start: time.Now()}
	body, err := table.load()
	s.end = time.Now()
	if err != nil {
		return s, err
	}
	// The current snapshot is the last. Parsing them all would hold up the next load.
	const name = `"kafka.offsets":`
	var offsets string
	value := body[bytes.LastIndex(body, []byte(name))+len(name):]
	if err := json.NewDecoder(bytes.NewReader(value)).Decode(&offsets); err != nil {
		return s, err
	}
	err = json.Unmarshal([]byte(offsets), &s.offsets)
	return s, err
}

// loadDirectory takes the count of rows written for the offset, since the
// peers' snapshots name none.
func (c probeCommand) loadDirectory() (sighting, error) {
	time.Sleep(5 * time.Millisecond) // a file answers at once, and spinning would take the peer's CPU
	s := sighting{start: time.Now()}
	version, err := os.ReadFile(filepath.Join(c.Directory, "metadata", "version-hint.text"))
	if err != nil {
		return s, err
	}
	body, err := os.ReadFile(filepath.Join(c.Directory, "metadata", "v"+string(version)+".metadata.json"))
	s.end = time.Now()
	if err != nil {
		return s, err
	}
	var m metadata
	err = json.Unmarshal(body, &m)
	s.offsets = map[int32]int64{0: m.summary().Records}
	return s, err
}
