package ingest

import (
	"encoding/json"
	"time"

	"github.com/frazil-io/frazil/internal/table"
)

// A quiet table makes no commits, so its last one does not tell how long the
// gateway was away. The level file does, to within this interval.
const (
	levelFile      = "level.json"
	noteLevelEvery = time.Minute
)

// level is when a table last had all of its topic.
type level struct {
	Topic string    `json:"topic"`
	At    time.Time `json:"at,omitzero"`
	// Commit tells a directory that has since been put back from a backup, or from the lake.
	Commit uint64 `json:"commit"`
}

// of returns when the table with this head last had all of its topic, or an earlier time.
func (l level) of(head *table.Snapshot) time.Time {
	switch committed := head.CaughtUpAt(); {
	case l.At.IsZero() || l.Commit > head.ID || table.Epoch(l.Commit) != table.Epoch(head.ID):
		return committed
	case head.Progress.CaughtUpMillis != 0 && committed.After(l.At): // or it is only an estimate
		return committed
	default:
		return l.At
	}
}

// durableCaughtUpAt returns when the snapshot had all of its topic. Unlike
// caughtUpAt, it does not count the records that a crash would lose.
func (f *follower) durableCaughtUpAt(head *table.Snapshot) time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	if reaches(offsets(head.Progress), f.backlog.accepted) {
		return f.backlog.caughtUpAt
	}
	return head.CaughtUpAt()
}

func (s *Service) noteLevel() {
	levels := map[string]level{}
	for _, f := range s.all() {
		levels[f.name] = level{Topic: f.topic}
		if head := f.head(); head != nil {
			levels[f.name] = level{f.topic, f.durableCaughtUpAt(head), head.ID}
		}
	}
	text, err := json.Marshal(levels)
	if err == nil {
		err = s.Store.WriteFile(levelFile, text)
	}
	if err != nil {
		s.Log.Debug("cannot write "+levelFile, "error", err)
	}
}

// readLevel returns the levels by table name. Without them an outage only
// seems longer than it was, so a missing or damaged file is no error.
func (s *Service) readLevel() (levels map[string]level) {
	if text, err := s.Store.ReadFile(levelFile); err == nil {
		_ = json.Unmarshal(text, &levels)
	}
	return levels
}
