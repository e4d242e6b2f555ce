package ingest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/frazil-io/frazil/internal/table"
)

// disposeEvery is how often the lake is asked about tables that have left.
const disposeEvery = 10 * time.Second

// Share says which tables are this gateway's, in a cluster.
type Share interface {
	// Address is what the other nodes know this one by.
	Address() string
	Owns(name string) bool
	// Confirm asks the cluster whether the table still is.
	Confirm(ctx context.Context, name string) error
	// Release makes Owns false, until the tables are shared out again.
	Release(name string)
}

func (s *Service) owns(name string) bool { return s.Share == nil || s.Share.Owns(name) }

// Known returns the names of all tables, wherever they live. It asks Kafka nothing.
func (s *Service) Known() []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.topics)), func(name string) bool { return !s.Config.Serves(s.topics[name]) })
}

// Topic returns that of a known table, or nothing.
func (s *Service) Topic(name string) string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if topic := s.topics[name]; topic != "" && s.Config.Serves(topic) {
		return topic
	}
	return ""
}

// Stored returns the names of the tables that lie in the data directory, and are not followed.
func (s *Service) Stored() []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Sorted(maps.Keys(s.stored))
}

// Ready returns nil if this gateway has the table, or can say why not. Otherwise
// its error wraps table.ErrClosed or table.ErrNoTable.
func (s *Service) Ready(ctx context.Context, name string) error {
	f, err := s.find(ctx, name)
	if err != nil {
		return err
	}
	if f.table.Load() == nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.fault == nil {
			return table.ErrNotOwner
		}
	}
	if f.leaving.Load() {
		return table.ErrNotOwner
	}
	return nil
}

// Reassign follows the tables that have come, and lets go of those that another
// node has, by the cluster's word or by the lake's.
func (s *Service) Reassign() {
	s.placing.Lock()
	defer s.placing.Unlock()
	for _, f := range s.all() {
		if (!s.owns(f.name) || f.fenced.Load()) && f.acting.TryLock() {
			f.halt()
			s.remove(f)
			f.acting.Unlock()
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, topic := range s.topics {
		if s.followers[name] == nil && s.owns(name) && s.Config.Serves(topic) {
			s.add(s.newFollower(name, topic))
		}
	}
}

// HandOver lets go of a table once the lake has all of it. After an error the table stays.
func (s *Service) HandOver(ctx context.Context, name string) error {
	f := s.follower(name)
	if f == nil {
		s.Share.Release(name)
		return nil
	}
	// The first roll does most of the work while the table is still served.
	if err := f.rollIfAny(ctx, f.lake.Roll); err != nil {
		return err
	}
	f.acting.Lock()
	defer f.acting.Unlock()
	if f.leaving.Load() {
		return nil
	}
	watched := f.watched()
	f.halt()
	if err := f.rollIfAny(ctx, f.lake.RollLast); err != nil {
		f.leaving.Store(false)
		s.resume(f)
		return fmt.Errorf("hand over table %s: %w", name, err)
	}
	if watched {
		sleep(ctx, watchEvery, nil) // only a stream that has reached the last commit can go on elsewhere
	}
	s.Share.Release(name)
	s.remove(f)
	return nil
}

func (f *follower) rollIfAny(ctx context.Context, roll func(context.Context, *table.Table) error) error {
	if f.head() == nil {
		return nil
	}
	return f.withLake(ctx, roll)
}

// halt stops the follower, and ends the waits for it.
func (f *follower) halt() {
	f.leaving.Store(true)
	f.stop()
	f.announce()
}

// remove forgets a follower that has halted. Its files stay.
func (s *Service) remove(f *follower) {
	f.closeWriter()
	t := f.table.Load()
	if t != nil {
		t.Close()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.followers[f.name] != f {
		return
	}
	if delete(s.followers, f.name); t != nil {
		s.stored[f.name] = stored{t.UUID(), t.Head().Header, f.durableCaughtUpAt(t.Head())}
		f.log.Info("table leaves this node")
	}
}

// stored is a table in the data directory that has no follower.
type stored struct {
	uuid       string
	header     *table.Header
	caughtUpAt time.Time
}

// dispose removes the stored tables that another node has taken and rolled past.
// Until then, this disk may have the only copy of some rows.
func (s *Service) dispose() {
	s.mu.RLock()
	all := maps.Clone(s.stored)
	s.mu.RUnlock()
	for name, own := range all {
		rolled, err := s.Lake.Last(s.ctx, name)
		if err != nil {
			return
		}
		read := own.header.Progress
		if rolled.UUID == own.uuid && rolled.Epoch > table.Epoch(own.header.ID) &&
			(rolled.Progress.SourceID != read.SourceID || covers(rolled.Progress, offsets(read))) {
			s.discard(name, own)
		}
	}
}

func (s *Service) discard(name string, own stored) {
	s.placing.Lock()
	defer s.placing.Unlock()
	s.mu.Lock()
	unchanged := s.stored[name] == own && s.followers[name] == nil
	if unchanged {
		delete(s.stored, name)
	}
	s.mu.Unlock()
	if !unchanged {
		return
	}
	if err := s.Store.Discard(name); err != nil {
		s.Log.Warn("cannot remove a table that has left this node", "table", name, "error", err)
	}
}
