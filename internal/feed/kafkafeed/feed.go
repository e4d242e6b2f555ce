package kafkafeed

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// Settings are those of one table.
type Settings struct {
	// Decode has the clients of the schema registries too.
	Decode decode.Options
	Table  table.Options
	// MaxWait is the setting max_wait.
	MaxWait time.Duration
}

// binding ties one topic to one table. Every part of a feed has it.
type binding struct {
	topics   *Topics
	topic    string
	table    feed.Table
	settings Settings
	log      *slog.Logger
	renaming renameState
}

// fetchState asks Kafka about the topic, and how much of what the table has read is still there.
func (b *binding) fetchState(ctx context.Context) (TopicState, error) {
	var read *table.Progress
	if head := b.table.Head(); head != nil {
		read = &head.Progress
	}
	return FetchTopicState(ctx, b.topics.Kafka, b.topic, read)
}

// Feed implements feed.Feed for one topic.
type Feed struct {
	*binding
	healer *healer
	retype retypeLog

	// listed is the topic as Kafka last described it, and checked as it was at the last Check. Either may be nil.
	listed, checked atomic.Pointer[kafka.Topic]
	// decoder is nil until the table first reads its topic.
	decoder atomic.Pointer[decode.Decoder]
	// lastEndTopic belongs to End.
	lastEndTopic kafka.Topic
}

// NewFeed returns the feed of a topic into a table. It sends no request.
func (t *Topics) NewFeed(topic string, into feed.Table, settings Settings) *Feed {
	t.hasFeeds.Store(true)
	b := &binding{topics: t, topic: topic, table: into, settings: settings, log: t.Log.With("table", into.Name())}
	return &Feed{binding: b, healer: newHealer(b)}
}

// Check implements feed.Feed.
func (f *Feed) Check(ctx context.Context) (feed.Plan, error) {
	head := f.table.Head()
	state, err := f.fetchState(ctx)
	if errors.Is(err, kafka.ErrNoTopic) && head != nil {
		return nil, f.missingTopicFault(ctx, head.Progress)
	}
	if err != nil {
		return nil, kafkaFault(err)
	}
	f.listed.Store(&state.Topic)
	f.checked.Store(&state.Topic)
	return newPlan(ctx, f, state, head)
}

// onMetadata has the table checked again if its topic has new leaders or partitions, or is another one.
func (f *Feed) onMetadata(topic kafka.Topic) {
	f.listed.Store(&topic)
	if checked := f.checked.Load(); checked != nil && !checked.Equal(topic) {
		f.table.RequestRevalidation()
	}
}

// End implements feed.Feed. It returns how far a read_committed consumer could read.
func (f *Feed) End(ctx context.Context) (feed.End, error) {
	askedAt := time.Now()
	topic, offsets, err := f.fetchStableEnd(ctx)
	switch {
	case errors.Is(err, kafka.ErrUnreachable):
		return feed.End{}, &feed.Fault{Cause: status.Kafka, Message: err.Error(), IsOutage: true}
	case errors.Is(err, kafka.ErrNoTopic), errors.Is(err, kafka.ErrDenied):
		f.table.RequestRevalidation() // so that the table pauses, and the read learns why
		return feed.End{}, err
	case err != nil:
		return feed.End{}, err
	}
	end := newEnd(askedAt, topic, offsets)
	f.recordEnd(end)
	return end, nil
}

// fetchStableEnd asks for the topic's partitions and for their ends. The partitions seldom
// change, so it asks for both at once, and for the ends again only if they have.
func (f *Feed) fetchStableEnd(ctx context.Context) (kafka.Topic, []int64, error) {
	client, expected := f.topics.Kafka, f.lastEndTopic
	guessing, stopGuessing := context.WithCancel(ctx)
	defer stopGuessing()
	guess := make(chan []int64, 1)
	go func() {
		offsets, _ := client.Offsets(guessing, expected, kafka.StableEnd) // after an error it is asked again
		guess <- offsets
	}()

	topic, err := client.Topic(ctx, f.topic)
	f.topics.recordReachability(ctx, err)
	isAsExpected := err == nil && expected.Equal(topic)
	if !isAsExpected {
		stopGuessing()
	}
	offsets := <-guess
	if err != nil {
		return topic, nil, err
	}
	f.lastEndTopic = topic
	if !isAsExpected || offsets == nil {
		offsets, err = client.Offsets(ctx, topic, kafka.StableEnd)
	}
	return topic, offsets, err
}

// recordEnd passes on an end of the table's own topic. That of a later topic with its name says nothing of its lag.
func (f *Feed) recordEnd(end feed.End) {
	if head := f.table.Head(); head != nil && isSameTopic(head.Progress, end) {
		f.table.RecordEnd(end)
	}
}

// Reached implements feed.Feed.
func (f *Feed) Reached(p table.Progress, end feed.End) bool {
	return isSameTopic(p, end) && feed.Covers(p, end.Offsets) && !f.awaitsRename()
}

// Heal implements feed.Feed.
func (f *Feed) Heal(ctx context.Context) { f.healer.run(ctx) }

// Retention implements feed.Replayer.
func (f *Feed) Retention(ctx context.Context, p table.Progress) (feed.Retention, error) {
	state, err := FetchTopicState(ctx, f.topics.Kafka, f.topic, nil)
	switch {
	case errors.Is(err, kafka.ErrNoTopic), err == nil && !isSameTopic(p, state.end()):
		return feed.Retention{IsGone: true}, nil
	case err != nil:
		return feed.Retention{}, kafkaFault(err)
	default:
		return state.retention(), nil
	}
}

// Outage implements feed.Inspector.
func (f *Feed) Outage() *feed.Fault { return f.topics.Outage() }

// Monitor implements feed.Inspector.
func (f *Feed) Monitor(ctx context.Context) {
	stop := f.topics.monitor(f)
	defer stop()
	<-ctx.Done()
}

// Describe implements feed.Inspector.
func (f *Feed) Describe(head *table.Snapshot) feed.Description {
	warnings := slices.Concat(f.textWarnings(head), truncateWarnings(head))
	if decoder := f.decoder.Load(); decoder != nil {
		state := decode.State{Schema: head.Schema, Decoding: head.Decoding}
		warnings = slices.Concat(warnings, decoder.Warnings(state), decoder.KeyWarnings(state, f.table.Reader().HasRow))
	}
	rejects := head.Totals[table.Rejected]
	if rejects.Rows > rejects.Superseded && len(head.Schema.Fields) == 0 {
		warnings = append(warnings, "no record has given a row so far, and the rejects say why. A change of the "+
			"settings applies only to later records: run `frazil retry` or `frazil rebuild` to read the earlier ones again")
	}
	return feed.Description{Warnings: warnings, MissedDeletes: f.healer.describe(head.Progress)}
}

// Verify implements feed.Inspector.
func (f *Feed) Verify(ctx context.Context, isFresh bool) (status.Verdict, error) {
	return verifyTable(ctx, f.binding, f.healer, isFresh)
}
