package ingest

import (
	"context"

	"github.com/frazil-io/frazil/internal/kafka"
)

// replacedTopicID is stored as the id of a topic that had none, once another is known to
// have taken its name. Compaction or retention could remove the record that showed it.
const replacedTopicID = "replaced"

// checkLandmarks notices that a topic without an id was deleted and made again, by the
// last record that the table read from each partition.
func (f *follower) checkLandmarks(ctx context.Context, s survey) error {
	read := f.head().Progress
	if read.SourceID != "" || !sameTopic(read, s.topic) {
		return nil
	}
	landmarks := make([]kafka.Landmark, len(s.agreed))
	for p, at := range read.Positions {
		if at.LastOffset < s.agreed[p] && at.Lost == 0 { // or it is a truncation, which reconcile reports
			landmarks[p] = kafka.Landmark{Offset: at.LastOffset, TimestampMillis: at.LastMillis}
		}
	}
	remade, err := f.service.Kafka.Remade(ctx, s.topic, landmarks)
	if err != nil {
		return kafkaFault(err)
	}
	if !remade {
		return nil
	}
	if err := f.openWriter(ctx); err != nil {
		return err
	}
	f.writer.Progress.SourceID = replacedTopicID
	return f.save()
}
