// Package ingest keeps a table for each topic up to date, and holds the
// barrier that makes a load fresh.
package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/frazil-io/frazil/internal/config"
	"github.com/frazil-io/frazil/internal/decode/registries"
	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/lake"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
)

const (
	discoverEvery = 2 * time.Second
	// downWait is how long a request asks a Kafka that is known to be down. It is
	// enough to notice that it is back.
	downWait = 250 * time.Millisecond
	// heapPerUpkeep is how much heap there must be for each table in upkeep at once.
	heapPerUpkeep = 256 << 20
)

// Options are the parts that a Service works with. It closes none of them.
type Options struct {
	Config   *config.Config
	Store    *table.Store
	Kafka    *kafka.Client
	Memory   memory.Budgets
	Registry registries.Clients
	Lake     *lake.Lake // nil if there is none
	NewOwner func(name string, settings config.Table) *lake.Owner
	Share    Share // nil outside a cluster
	Log      *slog.Logger
	// OnBarrier is told how long each load waited.
	OnBarrier func(table string, waited time.Duration)
}

// Service follows every topic that the settings serve. It is a table.Source.
type Service struct {
	Options
	ctx     context.Context // ends with Close
	cancel  context.CancelFunc
	running sync.WaitGroup

	discovery shared[struct{}]
	down      atomic.Bool // no broker answered when last asked
	// inLake has the topics that the lake held when it first answered, by table name.
	inLake atomic.Pointer[map[string]string]

	// What the tables share: memory for uncommitted rows and for the runs that
	// are being decoded, and turns at upkeep.
	bufferBytes atomic.Int64
	runs        *runBudget
	upkeepTurns chan struct{}
	// searchTurns bounds the searches for missed deletes, each of which reads a whole topic.
	searchTurns chan struct{}

	placing sync.Mutex // held to start or to remove the tables that move

	mu        sync.RWMutex
	followers map[string]*follower // by table name
	stored    map[string]stored    // by table name, in a cluster
	names     map[string]string    // the table name of each topic that has one
	topics    map[string]string    // the reverse
	clashes   map[string]string    // the name that each other topic cannot have
}

// Start opens the stored tables and begins to follow the topics. Without Kafka
// it serves what is stored, and fails only if that is nothing.
func Start(ctx context.Context, o Options) (*Service, error) {
	turns := min(int64(runtime.GOMAXPROCS(0)/2), o.Memory.Heap/heapPerUpkeep)
	s := &Service{
		Options: o, upkeepTurns: make(chan struct{}, max(turns, 2)),
		runs:        newRunBudget(o.Memory.Decoding),
		searchTurns: make(chan struct{}, searchesAtOnce),
		followers:   map[string]*follower{}, names: map[string]string{}, topics: map[string]string{},
		stored: map[string]stored{},
	}
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	s.discovery.call = s.discover
	err := s.openStored()
	if err == nil {
		asking, cancel := context.WithTimeout(ctx, lakeWait)
		s.discoverLake(asking)
		cancel()
		if _, err = s.discovery.get(ctx); len(s.all()) > 0 {
			err = nil
		}
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	s.warnOfUnused()
	s.every(discoverEvery, func() { _, _ = s.discovery.get(s.ctx) }) // discover logs its failures
	s.every(discoverEvery, func() { s.discoverLake(s.ctx) })
	s.every(pollEvery, s.pollEnds)
	s.every(noteLevelEvery, s.noteLevel)
	if s.Share != nil {
		s.every(disposeEvery, s.dispose)
	}
	return s, nil
}

// Close commits what every table has accepted, and stops.
func (s *Service) Close() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.running.Wait()
	s.noteLevel()
}

func (s *Service) every(interval time.Duration, do func()) {
	s.running.Go(func() {
		for sleep(s.ctx, interval, nil) {
			do()
		}
	})
}

// sleep waits for the time to pass or for wake, and reports whether to go on.
func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// noteReach records whether Kafka answered a request.
func (s *Service) noteReach(err error) {
	switch down := errors.Is(err, kafka.ErrUnreachable); {
	case s.ctx.Err() != nil || s.down.Swap(down) == down:
	case !down:
		s.Log.Info("Kafka is back")
	case len(s.all()) > 0:
		s.Log.Warn("serving the last snapshots, marked stale", "error", err)
	}
}

// patience returns a context for a question to Kafka on a user's behalf.
func (s *Service) patience(ctx context.Context) (context.Context, context.CancelFunc) {
	if s.down.Load() {
		return context.WithTimeoutCause(ctx, downWait, kafka.ErrUnreachable)
	}
	return context.WithCancel(ctx)
}

// refresh finds the topics that were made before the call.
func (s *Service) refresh(ctx context.Context) error {
	ctx, cancel := s.patience(ctx)
	defer cancel()
	_, err := s.discovery.get(ctx)
	return err
}

func (s *Service) all() []*follower {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.SortedFunc(maps.Values(s.followers), func(a, b *follower) int { return cmp.Compare(a.name, b.name) })
}

func (s *Service) follower(name string) *follower {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.followers[strings.ToLower(name)]
}

// find returns the table's follower, even if its topic was made a moment ago.
func (s *Service) find(ctx context.Context, name string) (*follower, error) {
	if f := s.follower(name); f != nil {
		return f, nil
	}
	var err error
	if s.Topic(strings.ToLower(name)) == "" {
		err = s.refresh(ctx)
	}
	if f := s.follower(name); f != nil {
		return f, nil
	}
	if s.Topic(strings.ToLower(name)) != "" {
		return nil, table.ErrNotOwner
	}
	if err == nil && s.Config.Serves(name) {
		// Kafka leaves out of its list the topics that the gateway may not describe.
		if _, err = s.Kafka.Topic(ctx, name); !errors.Is(err, kafka.ErrDenied) {
			err = nil
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %s. If it has a topic, that cannot be seen: %w", table.ErrNoTable, name, err)
	}
	if strings.ToLower(name) != config.PlainName(name) {
		return nil, fmt.Errorf("%w: %s. A table's name has no view before it, and only a-z, 0-9 and _: topic shop.Orders is shop_orders", table.ErrNoTable, name)
	}
	return nil, fmt.Errorf("%w: %s", table.ErrNoTable, name)
}

// Names implements table.Source.
func (s *Service) Names(ctx context.Context) []string {
	_ = s.refresh(ctx) // without Kafka, the stored tables are all there is
	return s.Known()
}

// Table implements table.Source.
func (s *Service) Table(name string) (*table.Table, bool) {
	if f := s.follower(name); f != nil && f.checkMask() == nil {
		t := f.table.Load()
		return t, t != nil
	}
	return nil, false
}
