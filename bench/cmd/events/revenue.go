package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/frazil-io/frazil/bench/latency"
	"github.com/frazil-io/frazil/bench/workload/shop"
)

var gateway = &http.Client{Timeout: 2 * time.Minute}

// readRevenue returns the view's total for each segment.
func readRevenue(url string) (map[string]int, error) {
	reply, err := gateway.Post(url, "application/json", strings.NewReader(`{"sql":"select segment, total from revenue"}`))
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		return nil, err
	}
	var result struct{ Rows [][2]json.RawMessage }
	if reply.StatusCode != http.StatusOK || json.Unmarshal(body, &result) != nil {
		return nil, fmt.Errorf("read the view: %s: %.300s", reply.Status, body)
	}
	revenue := map[string]int{}
	for _, row := range result.Rows {
		segment, total := strings.Trim(string(row[0]), `"`), strings.Trim(string(row[1]), `"`)
		if revenue[segment], err = strconv.Atoi(total); err != nil {
			return nil, err
		}
	}
	return revenue, nil
}

// checkRevenue reads the view, and compares it with the events that p has sent.
func checkRevenue(url string, p *producer) error {
	stream, isShop := p.stream.(*shop.Stream)
	if !isShop {
		return errors.New("only the shop's stream has a revenue: pass --shop")
	}
	got, err := readRevenue(url)
	if want := stream.Revenue(); err == nil && !maps.Equal(got, want) {
		return fmt.Errorf("the view has %v, and not %v", got, want)
	}
	return err
}

type stepCommand struct {
	URL  string `required:"" help:"The gateway's endpoint for SQL."`
	Size int    `required:"" help:"Events in a step."`
}

func (c stepCommand) Run(ctx context.Context, o *options) error {
	p, err := newProducer(o)
	if err != nil {
		return err
	}
	defer p.client.Close()
	next := o.From
	for next < o.To && ctx.Err() == nil {
		taken, err := p.send(ctx, min(c.Size, o.To-next), 0)
		if err != nil {
			return err
		}
		next += taken
		if err := checkRevenue(c.URL, p); err != nil {
			return fmt.Errorf("after %d events: %w", next, err)
		}
	}
	return answer(map[string]int{"next": next})
}

type probeCommand struct {
	URL  string `required:"" help:"The gateway's endpoint for SQL."`
	Rate int    `required:"" help:"Events a second."`
}

type read struct{ start, end time.Time }

func (c probeCommand) Run(ctx context.Context, o *options) error {
	p, err := newProducer(o)
	if err != nil {
		return err
	}
	defer p.client.Close()
	acks := make([]time.Time, 0, o.To-o.From)
	p.acked = func() { acks = append(acks, time.Now()) }
	var reads []read
	var isSent atomic.Bool
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer isSent.Store(true)
		_, err := p.send(ctx, o.To-o.From, c.Rate)
		return err
	})
	group.Go(func() error {
		for isLast := false; !isLast; {
			isLast = isSent.Load()
			start := time.Now()
			if _, err := readRevenue(c.URL); err != nil {
				return err
			}
			reads = append(reads, read{start, time.Now()})
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return err
	}
	if err := checkRevenue(c.URL, p); err != nil {
		return err
	}
	return answer(summarize(acks, reads))
}

// summarize times each event from its ack to the end of the first read that started after it. That is an upper
// bound: an earlier read may have had the event too, but a sum does not show which events are in it.
func summarize(acks []time.Time, reads []read) map[string]float64 {
	var waits, durations []time.Duration
	for _, ack := range acks {
		i, _ := slices.BinarySearchFunc(reads, ack, func(r read, ack time.Time) int { return r.start.Compare(ack) })
		waits = append(waits, reads[i].end.Sub(ack))
	}
	for _, r := range reads {
		durations = append(durations, r.end.Sub(r.start))
	}
	return map[string]float64{
		"p50_ms": latency.Millis(waits, 50), "p99_ms": latency.Millis(waits, 99),
		"read_p50_ms": latency.Millis(durations, 50), "read_p99_ms": latency.Millis(durations, 99),
	}
}
