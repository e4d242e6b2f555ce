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
			followers[i].logBlocked()
		}
	}
}

// logBlocked tells the log once that ingest is blocked, which ingest itself cannot.
func (f *follower) logBlocked() {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	why := f.blockedLocked(now, f.stalenessLocked(now))
	if why != nil && f.fault == nil && f.logged == "" && !f.service.down.Load() {
		f.logged = why.cause
		f.log.Warn("table is "+string(why.state()), "cause", why.cause, "error", why.message)
	}
}
