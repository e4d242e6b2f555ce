package kafkafeed

import (
	"cmp"
	"context"
	"fmt"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// plan implements feed.Plan.
type plan struct {
	feed  *Feed
	state TopicState
	// head is the commit that was compared with the topic, or nil if the table is new.
	head *table.Snapshot
	// read is head's progress, with the id of a topic that has been replaced if the check found that.
	read    table.Progress
	decoder *decode.Decoder // set by CheckSettings
}

func newPlan(ctx context.Context, f *Feed, state TopicState, head *table.Snapshot) (*plan, error) {
	p := &plan{feed: f, state: state, head: head}
	if head == nil {
		return p, nil
	}
	p.read = head.Progress.Clone()
	isRecreated, err := wasRecreated(ctx, f.topics.Kafka, p.read, state)
	if err != nil {
		return nil, kafkaFault(err)
	}
	if isRecreated {
		p.read.SourceID = replacedTopicID
	}
	return p, nil
}

func (p *plan) End() feed.End { return p.state.end() }

func (p *plan) Retention() feed.Retention { return p.state.retention() }

// Start marks a keyed table whose topic has lost its beginning. If Kafka has no record left,
// the first commit is served and rolled at once, so the mark cannot wait for a record.
func (p *plan) Start() table.Progress {
	options := p.feed.settings.Decode
	decoder, err := p.state.NewDecoder(options) // CheckSettings reports the error
	isKeyed := err == nil && decoder.Keyed(schema.DecodeSettings{})
	heldEvents := p.head != nil && p.head.Decoding.HoldsEvents()

	progress := p.state.startProgress()
	if isKeyed || heldEvents && options.Mode == "" {
		markLostBeginning(&progress, p.feed.table.Name())
	}
	return progress
}

func (p *plan) Resume() (table.Progress, *feed.Loss) {
	switch {
	case p.head == nil:
		return p.Start(), nil
	case !isSameTopic(p.read, p.End()):
		return p.resumeInOtherTopic()
	default:
		return p.resumeInSameTopic()
	}
}

func (p *plan) resumeInOtherTopic() (table.Progress, *feed.Loss) {
	next, start := p.read.Clone(), p.state.startProgress()
	loss := &feed.Loss{Cause: status.TopicRecreated}
	gap := fmt.Sprintf("topic %s was deleted and made again", p.feed.topic)
	if idsDiffer(next.SourceCluster, start.SourceCluster) {
		loss.Cause = status.OtherCluster
		gap = fmt.Sprintf("topic %s was read from Kafka cluster %s, but --brokers names cluster %s",
			p.feed.topic, next.SourceCluster, start.SourceCluster)
	}
	loss.Gaps = []string{fmt.Sprintf("%s. The table read the old topic up to offsets %v, "+
		"and the new one runs from %v to %v", gap, feed.Offsets(next), p.state.Starts, p.state.Ends)}
	if p.read.SourceID != p.head.Progress.SourceID {
		loss.Evidence = &p.read
	}
	next.SourceID, next.SourceCluster, next.Positions = start.SourceID, start.SourceCluster, start.Positions
	next.Import.FirstOffsets = ""
	return next, loss
}

func (p *plan) resumeInSameTopic() (table.Progress, *feed.Loss) {
	next, start := p.read.Clone(), p.state.startProgress()
	next.SourceID = cmp.Or(start.SourceID, next.SourceID)
	next.SourceCluster = cmp.Or(start.SourceCluster, next.SourceCluster)

	// A table that has nothing yet loses nothing to retention: it only begins later.
	totals := p.head.Totals
	isEmpty := !next.CaughtUp && totals[table.Log].Rows+totals[table.Live].Rows+totals[table.Rejected].Rows == 0
	isEmpty = isEmpty && !next.Import.HasPosition()
	if isEmpty {
		next.DroppedOffsets = start.DroppedOffsets
	}

	var loss feed.Loss
	for partition, first := range p.state.Starts {
		if partition == len(next.Positions) {
			next.Positions = append(next.Positions, table.Position{LeaderEpoch: -1})
		}
		offset, divergence := next.Positions[partition].Offset, p.state.divergenceOffsets[partition]
		switch {
		case divergence < offset:
			loss.Cause = status.Truncated
			loss.Gaps = append(loss.Gaps, fmt.Sprintf("partition %d was truncated: "+
				"Kafka lost offsets %d to %d after they were read", partition, divergence, offset-1))
			next.Positions[partition] = table.Position{Offset: max(divergence, first), LeaderEpoch: -1}
		case first > offset:
			// Log compaction moves the start too, but keeps the last record of every key.
			if p.state.Cleanup.Deletes && !isEmpty {
				loss.Cause = cmp.Or(loss.Cause, status.Gap)
				loss.Gaps = append(loss.Gaps, fmt.Sprintf("Kafka deleted offsets %d to %d of partition %d "+
					"before they were read", offset, first-1, partition))
			}
			next.Positions[partition] = start.Positions[partition]
		}
	}
	if loss.Cause == "" {
		return next, nil
	}
	if loss.Cause == status.Truncated {
		loss.Evidence = p.truncationEvidence()
	}
	return next, &loss
}

// truncationEvidence returns the table's progress with the offsets that Kafka has lost. A log
// that grows back would hide the loss if it were not stored.
func (p *plan) truncationEvidence() *table.Progress {
	evidence := p.read.Clone()
	for partition := range evidence.Positions {
		if partition < len(p.state.divergenceOffsets) {
			at := &evidence.Positions[partition]
			at.Lost = at.Offset - p.state.divergenceOffsets[partition]
		}
	}
	return &evidence
}

func (p *plan) CheckSettings() error {
	decoder, err := p.state.NewDecoder(p.feed.settings.Decode)
	if err != nil {
		return err
	}
	head := p.feed.table.Head()
	if err := decoder.Check(decode.State{Schema: head.Schema, Decoding: head.Decoding}); err != nil {
		return err
	}
	p.decoder = decoder
	p.feed.decoder.Store(decoder)
	return nil
}

func (p *plan) Run(ctx context.Context, sink feed.Sink) error {
	deletes := newDeleteGuard(p.feed.healer, sink.Writer(), p.state)
	resumed, _ := p.Resume()
	if err := deletes.resumeAt(ctx, resumed); err != nil {
		return err
	}
	in := ingest{
		binding: p.feed.binding, state: p.state, decoder: p.decoder, sink: sink, writer: sink.Writer(),
		deletes: deletes, healer: p.feed.healer, retype: &p.feed.retype,
	}
	return explainDecodeError(in.run(ctx))
}
