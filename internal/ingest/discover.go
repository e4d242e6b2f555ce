package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/config"
	"github.com/frazil-io/frazil/internal/table"
)

func (s *Service) openStored() error {
	names, err := s.Store.Names()
	if err != nil {
		return err
	}
	level := s.readLevel()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range names {
		if name != config.PlainName(name) {
			continue // not ours: .DS_Store, or a copy that someone set aside
		}
		t, err := s.open(name)
		if errors.Is(err, table.ErrNoTable) {
			continue
		}
		if err != nil {
			// Its follower fails in the same way, and says so until that is mended.
			s.add(s.newFollower(name, cmp.Or(level[name].Topic, name)))
			continue
		}
		f := s.newFollower(name, t.Head().Progress.Source)
		f.backlog.caughtUpAt = level[name].of(t.Head())
		if f.table.Store(t); s.Share != nil { // it is opened again if it turns out to be this node's
			s.stored[name] = stored{t.UUID(), t.Head().Header, f.backlog.caughtUpAt}
		}
		s.add(f)
	}
	return nil
}

func (s *Service) open(name string) (*table.Table, error) {
	return s.Store.Open(name, func(topic string) table.Options {
		settings := s.Config.Table(topic)
		return settings.TableOptions()
	})
}

// add gives the follower's name to its topic for good, and starts it if the
// settings serve that topic, and no other node has it.
func (s *Service) add(f *follower) {
	s.names[f.topic], s.topics[f.name] = f.name, f.topic
	if s.Config.Serves(f.topic) && s.owns(f.name) && s.ctx.Err() == nil {
		if was, ok := s.stored[f.name]; ok {
			f.backlog.caughtUpAt, f.knowsAge = was.caughtUpAt, true
			delete(s.stored, f.name)
		}
		s.followers[f.name] = f
		f.start()
	}
}

// resume starts a follower again that an action had stopped. If the table has
// become another node's meanwhile, Reassign will stop it.
func (s *Service) resume(f *follower) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() == nil {
		f.start()
	}
}

// discover finds new topics, and tells each follower how its own looks now.
func (s *Service) discover() (struct{}, error) {
	topics, err := s.Kafka.Topics(s.ctx)
	if s.noteReach(err); err != nil {
		return struct{}{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var unnamed []string
	for _, t := range topics {
		if name, ok := s.names[t.Name]; !ok && s.Config.Serves(t.Name) {
			unnamed = append(unnamed, t.Name)
		} else if f := s.followers[name]; f != nil {
			f.describe(t)
		}
	}
	s.name(unnamed)
	return struct{}{}, nil
}

func (s *Service) warnOfUnused() {
	var topics []string
	for _, name := range s.Known() {
		topics = append(topics, s.Topic(name))
	}
	if len(topics) == 0 && s.Config.Topics != "" {
		s.Log.Warn("topics matches no topic yet. It is one regular expression, such as 'orders|users'", "topics", s.Config.Topics)
	}
	for _, pattern := range s.Config.UnusedPatterns(topics) {
		s.Log.Warn("an entry under tables matches no topic yet, and so does nothing", "pattern", pattern)
	}
}

// name gives each of the topics a table, unless its name is taken.
func (s *Service) name(topics []string) {
	// Of two that clash, a topic that is spelled as its table comes first.
	rank := func(topic string) int {
		if topic == config.PlainName(topic) {
			return 0
		}
		return 1
	}
	slices.SortFunc(topics, func(a, b string) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a, b)) })

	clashes := map[string]string{}
	for _, topic := range topics {
		name := s.Config.Table(topic).Name
		if s.topics[name] == "" {
			s.add(s.newFollower(name, topic))
			continue
		}
		if clashes[topic] = name; s.clashes[topic] == "" {
			s.Log.Warn(clashMessage(topic, name), "topic", topic)
		}
	}
	s.clashes = clashes
}

func clashMessage(topic, name string) string {
	return fmt.Sprintf("topic %s is not served, because another topic's table is called %s. "+
		"Give it a name in the config file: tables: {%q: {name: ...}}", topic, name, topic)
}
