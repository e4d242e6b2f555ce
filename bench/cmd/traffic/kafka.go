package main

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

type produceCommand struct {
	From int `help:"The first record to send."`
	Rate int `help:"Records a second. 0 is as fast as they go."`
}

func (c produceCommand) Run(ctx context.Context, o *options) error {
	next, err := c.send(ctx, o, func(*kgo.Record) {})
	if err != nil {
		return err
	}
	return answer(map[string]int{"next": next})
}

// send returns the number after that of the last record sent, once Kafka has
// them all. Calls of acked do not overlap.
func (c produceCommand) send(ctx context.Context, o *options, acked func(*kgo.Record)) (next int, err error) {
	const javaLinger = 5 * time.Millisecond // the default of Kafka's own producer
	client, err := kgo.NewClient(kgo.SeedBrokers(o.Brokers), kgo.ProducerLinger(javaLinger),
		kgo.ProducerBatchCompression(kgo.Lz4Compression()), kgo.RecordDeliveryTimeout(2*time.Minute))
	if err != nil {
		return 0, err
	}
	defer client.Close()
	promise := func(r *kgo.Record, failure error) {
		if failure != nil {
			err = failure
			return
		}
		acked(r)
	}
	uninterrupted, start := context.WithoutCancel(ctx), time.Now()
	next = c.From
	for i := range o.selected() {
		if i < c.From {
			continue
		}
		if ctx.Err() != nil {
			break
		}
		if c.Rate > 0 {
			due := start.Add(time.Duration(i-c.From) * time.Second / time.Duration(c.Rate))
			if early := time.Until(due); early > time.Millisecond {
				time.Sleep(early)
			}
		}
		key, value := o.workload.Record(i)
		for _, topic := range o.Topics {
			client.Produce(uninterrupted, &kgo.Record{Topic: topic, Key: key, Value: value}, promise)
		}
		next = i + 1
	}
	if failure := client.Flush(uninterrupted); failure != nil {
		return 0, failure
	}
	return next, err
}

func newConsumer(o *options) (*kgo.Client, error) {
	return kgo.NewClient(kgo.SeedBrokers(o.Brokers), kgo.ConsumeTopics(o.Topics...),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()))
}

type consumeCommand struct {
	Decode bool `help:"Take one field from each value's JSON, which is the least that a filter must do."`
}

func (c consumeCommand) Run(ctx context.Context, o *options) error {
	client, err := newConsumer(o)
	if err != nil {
		return err
	}
	defer client.Close()
	records, values := 0, 0
	for records < o.workload.Records {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		fetches.EachRecord(func(r *kgo.Record) {
			records++
			if r.Value != nil {
				values++
			}
			var order struct {
				Customer int64 `json:"customer_id"`
			}
			if c.Decode && r.Value != nil {
				err = cmp.Or(err, json.Unmarshal(r.Value, &order))
			}
		})
		if err != nil {
			return err
		}
	}
	return answer(map[string]int{"values": values})
}
