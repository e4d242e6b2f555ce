package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/frazil-io/frazil/internal/config"
	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/lake"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// lakeWait is how long the lake may hold up a table that can do without it.
const lakeWait = 3 * time.Second

// discoverLake gives each table in the lake a follower, also one whose topic has
// gone. It asks until the lake has answered once.
func (s *Service) discoverLake(ctx context.Context) {
	if s.Lake == nil || s.inLake.Load() != nil {
		return
	}
	s.mu.RLock()
	known := maps.Clone(s.topics)
	s.mu.RUnlock()
	topics, err := s.Lake.Topics(ctx, known)
	if err != nil {
		return // each table reports that
	}
	s.inLake.Store(&topics)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(topics)) {
		if _, named := s.names[topics[name]]; !named && s.topics[name] == "" && name == config.PlainName(name) {
			s.add(s.newFollower(name, topics[name]))
		}
	}
}

// obtain opens the table, or else restores it. If there is neither, it returns
// nil, and unsure says why the lake could not be asked.
func (f *follower) obtain(ctx context.Context) (unsure, err error) {
	s := f.service
	t, err := s.open(f.name)
	if err == nil && s.Share != nil {
		// Another node may have had the table since. If the lake cannot say, the
		// barrier still makes this one exact, and its first roll will find out.
		asking, cancel := context.WithTimeout(ctx, lakeWait)
		defer cancel()
		if errors.Is(f.lake.Check(asking, t), lake.ErrTaken) {
			if err := f.keepOnlyCopy(ctx, t); err != nil {
				return nil, err
			}
			err = table.ErrNoTable
		}
	}
	switch {
	case err == nil:
		if !f.knowsAge {
			f.note(func(s *standing) { s.backlog.caughtUpAt = t.Head().CaughtUpAt() })
		}
		f.table.Store(t)
		return nil, nil
	case !errors.Is(err, table.ErrNoTable):
		return nil, fmt.Errorf("%w. Restore the table's directory from a backup, or move it away to start from the lake or the topic", err)
	case f.lake == nil:
		return nil, nil
	}

	inLake := s.inLake.Load()
	needed := s.Share != nil || inLake != nil && (*inLake)[f.name] != ""
	if !needed {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, lakeWait)
		defer cancel()
	}
	err = f.restore(ctx)
	switch _, refused := errors.AsType[*fault](err); {
	case err == nil || errors.Is(err, table.ErrNoTable):
		return nil, nil
	case refused:
		return nil, err
	case errors.Is(err, lake.ErrTaken):
		return nil, faultf(status.NameClash, "%v", err)
	case needed:
		return nil, faultf(status.NoLake, "cannot restore the table from the lake: %v", err)
	case inLake == nil:
		return err, nil
	default:
		return nil, nil
	}
}

// keepOnlyCopy moves a table that the lake's is about to replace out of the way,
// if it may have rows that neither the lake nor Kafka has.
func (f *follower) keepOnlyCopy(ctx context.Context, t *table.Table) error {
	rolled, err := f.service.Lake.Last(ctx, f.name)
	if err != nil {
		return faultf(status.NoLake, "cannot restore the table from the lake: %v", err)
	}
	if rolled.UUID != t.UUID() {
		rolled.Progress = table.Progress{}
	}
	if covers(rolled.Progress, offsets(t.Head().Progress)) {
		return nil
	}
	s, err := f.ask(ctx)
	switch {
	case err != nil && !errors.Is(err, kafka.ErrNoTopic):
		return kafkaFault(err)
	case err == nil && sameTopic(t.Head().Progress, s.topic) && (!s.cleanup.Deletes || covers(rolled.Progress, s.starts)):
		return nil
	}
	path, err := t.SetAside()
	if err == nil {
		f.log.Warn("this node's copy may have rows that the lake and Kafka lack, and is kept: remove it once you do not need it", "path", path)
	}
	return err
}

func (f *follower) restore(ctx context.Context) (err error) {
	entitled := func(ctx context.Context, rolled table.Progress) error {
		if err := f.checkCluster(ctx, rolled); err != nil || f.service.Share == nil {
			return err
		}
		return f.service.Share.Confirm(ctx, f.name)
	}
	// Epochs run out, so a disk that fails must not cost one for each attempt.
	if f.claimed == nil {
		if f.claimed, f.claimedEpoch, err = f.lake.Restore(ctx, f.topic, entitled); err != nil {
			return err
		}
	}
	t, err := f.service.Store.Restore(f.name, f.settings.TableOptions(), f.claimed, f.claimedEpoch, f.mask)
	if err != nil {
		return err
	}
	f.claimed = nil
	f.note(func(s *standing) { s.backlog.caughtUpAt = t.Head().CaughtUpAt() })
	f.table.Store(t)
	f.log.Info("restored from the lake", "epoch", f.claimedEpoch, "offsets", offsets(t.Head().Progress))
	return nil
}

// unknownCluster stands for the cluster of a table that was stored without its id.
const unknownCluster = "unknown"

// checkCluster refuses to take over the lake's table if it was read from another
// Kafka cluster, whose own gateway may well be writing it.
func (f *follower) checkCluster(ctx context.Context, rolled table.Progress) error {
	from := cmp.Or(rolled.SourceCluster, unknownCluster)
	if f.service.Config.MovedFromCluster == from {
		return nil
	}
	here, err := f.service.Kafka.ClusterID(ctx)
	foreign := differ(rolled.SourceCluster, here)
	if err == nil && (rolled.SourceCluster == "" || here == "") {
		// Only the topic's id can tell, and a topic that has gone tells nothing.
		var topic kafka.Topic
		if topic, err = f.service.Kafka.Topic(ctx, f.topic); errors.Is(err, kafka.ErrNoTopic) {
			return nil
		}
		foreign = differ(rolled.SourceID, topic.ID())
	}
	switch {
	case err != nil:
		return faultf(kafkaFault(err).cause, "the table is restored once Kafka can confirm that it was read from this cluster: %v. "+
			"To restore it without that, start with --moved-from-cluster=%s", err, from)
	case foreign:
		return faultf(status.OtherCluster, "the lake's table of this name was read from another Kafka cluster (%s) than that of --brokers (%s), "+
			"so it is left alone. Give this gateway a --lake of its own. If the topic has moved, stop the old gateway, "+
			"and start this one with --moved-from-cluster=%[1]s", from, cmp.Or(here, unknownCluster))
	default:
		return nil
	}
}

// create makes the table. In a cluster the lake has it before anyone is served,
// so that no other node can make one with the same ids.
func (f *follower) create(ctx context.Context, s survey, unsure error) error {
	if unsure != nil && slices.Max(s.starts) > 0 {
		return faultf(status.NoLake, "Kafka has dropped records of topic %s, and the lake, which may have them, cannot be reached: %v", f.topic, unsure)
	}
	t, err := f.service.Store.Create(f.name, f.settings.TableOptions(), f.firstProgress(s, false))
	if err != nil {
		return err
	}
	if f.service.Share != nil {
		if err := f.lake.Roll(ctx, t); err != nil {
			return errors.Join(faultf(status.NoLake, "cannot add the table to the lake: %v", err), f.service.Store.Discard(f.name))
		}
	}
	f.table.Store(t)
	f.log.Info("new table", "topic", f.topic)
	return nil
}
