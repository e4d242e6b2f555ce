package runner_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/lake"
	"github.com/frazil-io/frazil/internal/runner"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/disk/faultfs"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/tabletest"
)

var (
	wantFaults = flag.Int64("faults", 10_000, "how many faults the simulation injects, at least")
	firstSeed  = flag.Uint64("seed", 0, "the simulation's first seed")
)

// TestSimulation runs sets of runners, alone and in clusters, over a fake feed, lake, clock, disk and
// coordinator. Reads, commands, handovers, outages, lost replies, suspensions and crashes come in any
// order, and the model checks every answer. Then the faults end, and every table must recover.
//
// A seed fixes the steps and the faults. Goroutines that one event wakes together may still run in
// either order, so a failure prints what led to it, and -seed=N -faults=1 -count=100 repeats a rare one.
func TestSimulation(t *testing.T) {
	warmUp(t)
	var (
		faults   atomic.Int64
		nextSeed atomic.Uint64
		workers  sync.WaitGroup
		events   = &tally{counts: map[string]int{}}
	)
	nextSeed.Store(*firstSeed)
	for range min(int64(runtime.GOMAXPROCS(0)), *wantFaults) {
		workers.Go(func() {
			for faults.Load() < *wantFaults && !t.Failed() {
				seed := nextSeed.Add(1) - 1
				t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) { faults.Add(newSimulation(t, seed, events).run()) })
				})
			}
		})
	}
	workers.Wait()
	t.Logf("%d faults, and these events in %d seeds: %v", faults.Load(), nextSeed.Load()-*firstSeed, events.counts)
	if *wantFaults < 10_000 || t.Failed() {
		return
	}
	for _, event := range []string{
		"fresh read", "read without a wait", "stale read", "exact read", "restore", "handover", "roll", "rebuild", "accept-gap", "mark-complete",
		"reload", "lease over a reload", "lease revoked by a reload",
	} {
		require.NotZero(t, events.counts[event], "the simulation never had a %s", event)
	}
}

// warmUp uses the compressors once. They make their channels at their first use, and those must belong to no bubble.
func warmUp(t *testing.T) {
	tabletest.New(t, decode.Options{}).Commit(tabletest.Record{Key: "k", Value: `{"n": 1}`})
	store, err := table.OpenStore(faultfs.New(0), "/data", time.Now)
	require.NoError(t, err)
	created, err := store.Create("t", table.Options{}, table.Progress{})
	require.NoError(t, err)
	l := lake.New(lake.Options{Bucket: simBucket{objects: &objects{byKey: map[string][]byte{}}}, Now: time.Now})
	require.NoError(t, l.Owner("t", lake.Settings{}, noColdTables{}).Roll(t.Context(), created))
}

type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

type simulation struct {
	t      *testing.T
	events *tally
	clock  *simClock
	model  *model
	faults atomic.Int64
	// isCalm is set once the faults have ended, and isSettled once the tables have stopped moving too.
	isCalm, isSettled atomic.Bool

	// The seed decides these.
	hasLake, failsWhenStale bool
	cacheBytes              int64
	lossRate                float64

	names     []string
	sources   map[string]*source
	lastValue int
	objects   *objects
	nodes     []*node
	placement atomic.Pointer[placement]
	// file is what each process reads when it starts or reloads.
	file *configFile

	// steps chooses what happens. It is apart from network, so that the steps of a seed never vary.
	steps   *rand.Rand
	mu      sync.Mutex
	network *rand.Rand
	trace   []string
}

func newSimulation(t *testing.T, seed uint64, events *tally) *simulation {
	steps := rand.New(rand.NewPCG(seed, 1))
	s := &simulation{
		t: t, events: events, clock: &simClock{now: time.UnixMilli(1 << 40)},
		steps: steps, network: rand.New(rand.NewPCG(seed, 2)),
		hasLake: seed%4 != 0, failsWhenStale: steps.IntN(4) == 0,
		cacheBytes: []int64{1, 1 << 30}[steps.IntN(2)], lossRate: []float64{0.003, 0.02, 0.08}[steps.IntN(3)],
		names: []string{"a", "b"}, sources: map[string]*source{"a": newSource(), "b": newSource()},
		objects: &objects{byKey: map[string][]byte{}}, file: &configFile{revisions: map[string]int{}},
	}
	s.model = &model{
		sim: s, shown: map[snapshotID]string{}, claims: map[string][]claim{},
		uuids: map[string]string{}, usedEpochs: map[string][]uint64{}, declaredComplete: map[string]bool{},
	}
	for i := range []int{1, 1, 2, 3}[seed%4] {
		s.nodes = append(s.nodes, &node{name: fmt.Sprint("node", i), disk: faultfs.New(steps.Uint64())})
	}
	s.placement.Store(&placement{generation: 1, owners: map[string]*node{"a": s.nodes[0], "b": s.nodes[len(s.nodes)-1]}})
	return s
}

func (s *simulation) isCluster() bool { return len(s.nodes) > 1 }

// run returns how many faults it has injected.
func (s *simulation) run() int64 {
	for _, n := range s.nodes {
		s.boot(n)
	}
	for range 150 {
		s.step()
		s.clock.advance([]time.Duration{0, 2 * time.Millisecond, 10 * time.Millisecond, 200 * time.Millisecond, 2 * time.Second}[s.steps.IntN(5)])
	}
	s.calmDown()
	for _, name := range s.names {
		s.recover(name)
	}
	for _, n := range s.nodes {
		n.process.group.Stop() // synctest fails the test if any goroutine outlasts this
	}
	if s.t.Failed() {
		s.t.Log(strings.Join(s.trace, "\n"))
	}
	return s.faults.Load()
}

// step does one thing that a producer, a user or a fault might.
func (s *simulation) step() {
	name := s.names[s.steps.IntN(len(s.names))]
	s.sources[name].observe(s.clock.Now())
	n := s.nodes[s.steps.IntN(len(s.nodes))]
	if s.steps.IntN(3) > 0 {
		n = s.placement.Load().owners[name]
	}
	switch roll := s.steps.IntN(100); {
	case roll < 25:
		s.produce(name)
	case roll < 33:
		earlier := s.sources[name].stateAt(s.clock.Now().Add(-allowedStaleness))
		s.request(n, "load within "+name, func(ctx context.Context, p *process) error { return s.loadWithin(ctx, p, name, earlier) })
	case roll < 50:
		s.request(n, "load "+name, func(ctx context.Context, p *process) error { return s.load(ctx, p, name) })
	case roll < 54:
		s.request(n, "recent "+name, func(ctx context.Context, p *process) error { return s.recent(ctx, p, name) })
	case roll < 68:
		s.command(n, name)
	case roll < 76 && s.isCluster():
		s.handOver(name, s.nodes[s.steps.IntN(len(s.nodes))])
	case roll >= 96:
		s.editAndReload(n, name)
	default:
		s.faults.Add(1)
		s.injectFault(n, name)
	}
}

func (s *simulation) produce(name string) {
	s.sources[name].change(func(log *logState) {
		for range 1 + s.steps.IntN(6) {
			s.lastValue++
			r := record{key: s.steps.IntN(12), value: s.lastValue, term: log.term}
			if s.steps.IntN(5) == 0 {
				r.value = 0
			}
			log.records = append(log.records, r)
		}
	})
}

func (s *simulation) injectFault(n *node, name string) {
	p, lasts := n.process, time.Duration(s.steps.Int64N(int64(8*time.Second)))
	switch roll := s.steps.IntN(100); {
	case roll < 25:
		s.cutOff(n, service(s.steps.IntN(int(services))), lasts)
	case roll < 35:
		s.tracef("%s is suspended for %s", n.name, 2*lasts)
		p.wasSuspended.Store(true)
		p.suspendedUntil = s.clock.Now().Add(2 * lasts)
	case roll < 50:
		s.tracef("a call to the disk of %s will fail", n.name)
		n.disk.Arm(faultfs.Fault{Skip: s.steps.IntN(12), Read: s.steps.IntN(4) == 0, Late: s.steps.IntN(2) == 0})
	case roll < 55:
		s.tracef("the disk of %s is full for %s", n.name, lasts)
		full := n.disk
		full.SetFull(true)
		p.clock.afterFunc(lasts, " room", func() { full.SetFull(false) })
	case roll < 76:
		s.restart(n)
	case roll < 90:
		owner := s.placement.Load().owners[name]
		s.cutOff(owner, toCoordinator, 4*lasts) // so that it goes on as the owner
		s.move(name, s.nodes[s.steps.IntN(len(s.nodes))])
	case roll < 93:
		s.tracef("log %s drops old records", name)
		s.sources[name].change(func(log *logState) { log.start += s.steps.Int64N(log.end() - log.start + 1) })
	default:
		s.tracef("log %s loses its end", name)
		s.sources[name].change(func(log *logState) {
			log.records = slices.Clip(log.records[:max(log.start, log.end()-s.steps.Int64N(8))])
			log.term++
		})
		for range s.steps.IntN(3) { // a log that grows back hides that it has shrunk
			s.produce(name)
		}
	}
}

func (s *simulation) cutOff(n *node, from service, lasts time.Duration) {
	s.tracef("%s cannot reach service %d for %s", n.name, from, lasts)
	n.process.mu.Lock()
	defer n.process.mu.Unlock()
	n.process.downUntil[from] = s.clock.Now().Add(lasts)
}

// restart ends a node's process in one of the ways that it can end, and starts another.
func (s *simulation) restart(n *node) {
	way := []string{"stops", "is killed", "loses power", "loses power", "loses its disk"}[s.steps.IntN(5)]
	if way != "stops" {
		n.process.isDead.Store(true)
		n.disk.Arm(faultfs.Fault{Skip: s.steps.IntN(8), Late: s.steps.IntN(2) == 0, Fatal: true})
	}
	if s.steps.IntN(8) == 0 {
		s.editFile(func(f *configFile) { f.maskID += "m" })
	}
	s.restartAfter(n, way)
}

func (s *simulation) restartAfter(n *node, way string) {
	s.tracef("%s %s", n.name, way)
	n.process.group.Stop()
	switch way {
	case "loses power":
		n.disk.Crash()
	case "loses its disk":
		n.disk = faultfs.New(s.steps.Uint64())
	default:
		n.disk.Kill()
	}
	s.boot(n)
}

// move gives a table to a node at once, as the coordinator does when it takes the owner for dead.
func (s *simulation) move(name string, to *node) {
	s.mu.Lock()
	last := s.placement.Load()
	next := placement{generation: last.generation + 1, owners: maps.Clone(last.owners)}
	next.owners[name] = to
	s.placement.Store(&next)
	s.mu.Unlock()
	s.tracef("%s belongs to %s in generation %d", name, to.name, next.generation)
}

// request has a client ask a node something, beside whatever else is going on.
func (s *simulation) request(n *node, what string, ask func(context.Context, *process) error) {
	p := n.process
	if p.set.Load() == nil || s.clock.Now().Before(p.suspendedUntil) {
		return
	}
	s.tracef("%s is asked: %s", n.name, what)
	p.group.Go(func(ctx context.Context) { s.tracef("%s answers %s: %v", n.name, what, ask(ctx, p)) })
}

func (s *simulation) load(ctx context.Context, p *process, name string) error {
	set, arrivedAt, atArrival := p.set.Load(), s.clock.Now(), s.sources[name].state()
	isKnown, applied, reloads := set.SourceOf(name) != "", p.applied.Load(), p.reloads.Load()
	loaded, err := set.Load(ctx, name)
	metReload := p.isReloading.Load() || p.reloads.Load() != reloads // then the next runner waits again
	if waited := s.clock.Now().Sub(arrivedAt); isKnown && waited > maxWait && !p.wasSuspended.Load() && !metReload {
		s.failf("a read of %s waited for %s", name, waited)
	}
	isKnown = isKnown && (!metReload || applied.unserved != name && p.file.Load().unserved != name)
	if isKnown && metReload && !s.isCluster() && errors.Is(err, table.ErrNotOwner) && ctx.Err() == nil {
		s.failf("a reload has failed a read of %s: %v", name, err)
	}
	if err != nil {
		if isKnown && !errors.Is(err, failure.Unavailable) {
			s.failf("a read of %s is not told to try again: %v", name, err)
		}
		return err
	}
	defer loaded.Release()
	if loaded.Stale == "" {
		s.model.checkFresh(name, loaded.Snapshot, atArrival)
	}
	s.model.checkSnapshot(ctx, p, applied, name, loaded)
	if loaded.Stale == "" {
		return nil
	}
	s.count("stale read")
	if s.failsWhenStale || !loaded.Snapshot.Progress.CaughtUp {
		s.failf("a stale snapshot of %s was served against the rules: %s", name, loaded.Stale)
	}
	return errors.New(loaded.Stale)
}

const allowedStaleness = 5 * time.Second

// loadWithin takes the source as it was at least allowedStaleness ago.
func (s *simulation) loadWithin(ctx context.Context, p *process, name string, earlier logState) error {
	applied, arrivedAt := p.applied.Load(), s.clock.Now()
	loaded, err := p.set.Load().LoadWithin(ctx, name, allowedStaleness)
	if err != nil {
		return err
	}
	defer loaded.Release()
	if loaded.Stale == "" {
		s.model.checkFresh(name, loaded.Snapshot, earlier)
		if loaded.AsOf.Before(arrivedAt) {
			s.count("read without a wait")
		}
	}
	s.model.checkSnapshot(ctx, p, applied, name, loaded)
	return nil
}

func (s *simulation) recent(ctx context.Context, p *process, name string) error {
	applied := p.applied.Load()
	loaded, err := p.set.Load().Recent(ctx, name)
	if err != nil {
		return err
	}
	defer loaded.Release()
	if age := s.clock.Now().Sub(loaded.AsOf); loaded.Stale == "" && age > time.Second+maxWait && !p.wasSuspended.Load() {
		s.failf("a lookup in %s is %s old, and not marked stale", name, age)
	}
	s.model.checkSnapshot(ctx, p, applied, name, loaded)
	return nil
}

func (s *simulation) command(n *node, name string) {
	verb := []string{"roll", "roll", "verify", "rebuild", "rebuild --force", "accept-gap", "accept-gap", "mark-complete"}[s.steps.IntN(8)]
	s.request(n, verb+" "+name, func(ctx context.Context, p *process) error { return s.obey(ctx, p.set.Load(), verb, name) })
}

func (s *simulation) obey(ctx context.Context, set *runner.Set, verb, name string) (err error) {
	switch verb {
	case "roll":
		err = set.Roll(ctx, name)
	case "verify":
		_, err = set.Verify(ctx, name)
	case "accept-gap":
		err = set.AcceptGap(ctx, name)
	case "mark-complete":
		s.model.declareComplete(name)
		err = set.MarkComplete(ctx, name)
	default:
		err = set.Rebuild(ctx, name, verb != "rebuild")
	}
	if err == nil {
		s.count(verb)
	}
	return err
}

// handOver moves a table as planned. The lake must then have every commit that its old node had made.
func (s *simulation) handOver(name string, to *node) {
	s.request(s.placement.Load().owners[name], "hand over "+name, func(ctx context.Context, p *process) error {
		set, generation, releases := p.set.Load(), p.generation(), p.releases.Load()
		before, _ := set.Table(name)
		if err := set.HandOver(ctx, name); err != nil {
			return err
		}
		if before != nil {
			s.count("handover")
			s.checkLakeHas(ctx, name, before.Head())
		}
		if p.wait(ctx, 100*time.Millisecond, "release") != nil {
			return ctx.Err()
		}
		isStillAssigned := generation == p.generation() && p.releases.Load() == releases
		if _, isServed := set.Table(name); isServed && isStillAssigned {
			s.failf("%s serves %s again after its handover", p.node.name, name)
		}
		p.releases.Add(1)
		p.reassign(func() { p.released[name] = true })
		s.move(name, to)
		return nil
	})
}

// checkLakeHas holds the lake to having all that the snapshot has read, unless a later epoch has been claimed since.
func (s *simulation) checkLakeHas(ctx context.Context, name string, head *table.Snapshot) {
	rolled, err := lake.New(lake.Options{Bucket: simBucket{objects: s.objects}}).Last(ctx, name)
	if err != nil || rolled.Epoch < table.Epoch(head.ID) || rolled.Epoch == table.Epoch(head.ID) && !rolled.Progress.Equal(head.Progress) {
		s.failf("the lake has %+v of %s (%v), and should have snapshot %d at %+v", rolled, name, err, head.ID, head.Progress)
	}
}

// calmDown ends all faults, and lets what is under way come to an end.
func (s *simulation) calmDown() {
	s.tracef("the faults end")
	for _, n := range s.nodes {
		n.disk.Disarm()
		n.disk.SetFull(false)
	}
	s.isCalm.Store(true)
	s.clock.advance(time.Minute)
	s.editFile(func(f *configFile) { f.unserved = "" })
	for _, n := range s.nodes {
		s.reload(n, s.names[0])
	}
	s.clock.advance(15 * time.Second)
	s.isSettled.Store(true)
}

// recover does what the runbook says for whatever a table's status shows. It must then be fresh, exact and rolled.
func (s *simulation) recover(name string) {
	var outcome error
	for range 6 {
		n := s.placement.Load().owners[name]
		outcome = errors.New("the requests did not end")
		s.request(n, "recover "+name, func(ctx context.Context, p *process) error {
			outcome = s.repair(ctx, p, name)
			return outcome
		})
		s.clock.advance(2 * maxWait)
		switch {
		case outcome == nil:
			return
		case !s.isCluster() && strings.Contains(outcome.Error(), lake.ErrTaken.Error()):
			s.restartAfter(n, "loses its disk") // which is how a lone gateway takes the lake's table over
			s.clock.advance(time.Second)
		}
	}
	s.failf("table %s has not recovered: %v", name, outcome)
}

func (s *simulation) repair(ctx context.Context, p *process, name string) error {
	set := p.set.Load()
	described, err := set.Status(ctx, name)
	if err != nil {
		return err
	}
	switch described.Cause {
	case status.Gap, status.Truncated:
		return errors.Join(errors.New(described.Message), s.obey(ctx, set, "accept-gap", name))
	case status.Settings:
		return errors.Join(errors.New(described.Message), s.obey(ctx, set, "rebuild --force", name))
	}
	if described.State != status.Live || described.Stale || described.Lag != 0 {
		return fmt.Errorf("its status is %+v", described)
	}
	if err := s.load(ctx, p, name); err != nil || !s.hasLake {
		return err
	}
	if err := set.Roll(ctx, name); err != nil {
		return err
	}
	served, _ := set.Table(name)
	s.checkLakeHas(ctx, name, served.Head())
	for _, other := range s.nodes {
		if _, isServed := other.process.set.Load().Table(name); isServed && other != p.node {
			return fmt.Errorf("%s serves it too", other.name)
		}
	}
	return nil
}

func (s *simulation) chance(p float64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.network.Float64() < p
}

func (s *simulation) duration(upTo time.Duration) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Duration(s.network.Int64N(int64(upTo)))
}

func (s *simulation) count(event string) {
	s.events.mu.Lock()
	defer s.events.mu.Unlock()
	s.events.counts[event]++
}

func (s *simulation) tracef(format string, args ...any) {
	line := s.clock.Now().Format("04:05.000 ") + fmt.Sprintf(format, args...)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.trace = append(s.trace, line)
}

func (s *simulation) failf(format string, args ...any) {
	s.tracef("FAILURE: "+format, args...)
	s.t.Errorf(format, args...)
}
