package runner

import (
	"encoding/json"
	"time"

	"github.com/frazil-io/frazil/internal/table"
)

// A quiet table makes no commits, so its last one does not tell how long the gateway was
// down. This file in the data directory does, to within the interval. Its name is released.
const (
	caughtUpFile       = "level.json"
	writeCaughtUpEvery = time.Minute
)

// caughtUpNote says when a table last had all of its source.
type caughtUpNote struct {
	Source string    `json:"topic"`
	At     time.Time `json:"at,omitzero"`
	// Commit is the table's last at that time. It gives away a directory that has
	// since been put back from a backup, or from the lake.
	Commit uint64 `json:"commit"`
}

// caughtUpAt returns when the table with this head last had all of its source, or an earlier time.
func (n caughtUpNote) caughtUpAt(head *table.Snapshot) time.Time {
	committed := head.CaughtUpAt()
	isEstimate := head.Progress.CaughtUpMillis == 0
	switch {
	case n.At.IsZero() || n.Commit > head.ID || table.Epoch(n.Commit) != table.Epoch(head.ID):
		return committed
	case !isEstimate && committed.After(n.At):
		return committed
	default:
		return n.At
	}
}

func writeCaughtUpFile(env *environment, runners []*Runner) {
	notes := map[string]caughtUpNote{}
	for _, r := range runners {
		note := caughtUpNote{Source: r.source}
		if head := r.head(); head != nil {
			note.At, note.Commit = r.health.durableCaughtUpAt(head), head.ID
		}
		notes[r.name] = note
	}
	text, err := json.Marshal(notes)
	if err == nil {
		err = env.Store.WriteFile(caughtUpFile, text)
	}
	if err != nil {
		env.Log.Debug("cannot write "+caughtUpFile, "error", err)
	}
}

// readCaughtUpFile returns the notes by table name. Without them the gateway only seems to
// have been down for longer than it was, so a missing or damaged file is no error.
func readCaughtUpFile(store *table.Store) (notes map[string]caughtUpNote) {
	if text, err := store.ReadFile(caughtUpFile); err == nil {
		_ = json.Unmarshal(text, &notes)
	}
	return notes
}
