package ingest

import (
	"time"

	"github.com/frazil-io/frazil/internal/kafka"
)

// pollEvery is how often Kafka is asked where the topics end, for the tables' lag.
const pollEvery = 2 * time.Second

// pollEnds tells every table where its topic ends. It needs nothing of ingest, which may be stuck.
func (s *Service) pollEnds() {
	var (
		followers []*follower
		topics    []kafka.Topic
	)
	for _, f := range s.all() {
		if t, ok := f.describedTopic(); ok {
			followers, topics = append(followers, f), append(topics, t)
		}
	}
	asked := time.Now()
	for i, ends := range s.Kafka.StableEnds(s.ctx, topics) {
		if ends != nil {
			followers[i].sawEnds(asked, topics[i], ends)
		}
	}
}
