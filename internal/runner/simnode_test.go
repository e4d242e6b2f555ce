package runner_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/lake"
	"github.com/frazil-io/frazil/internal/runner"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/clock"
	"github.com/frazil-io/frazil/internal/system/disk/faultfs"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/system/tasks"
	"github.com/frazil-io/frazil/internal/table"
)

const (
	maxWait   = 3 * time.Second
	pollEvery = 2 * time.Second
	beatEvery = time.Second
)

// service is something that a process calls.
type service int

const (
	toSource service = iota
	toLake
	toCoordinator
	services
)

var (
	errOutage = errors.New("the service is down")
	errLost   = errors.New("the request or its reply was lost")
)

// node is a machine, whose disk outlasts its processes.
type node struct {
	name    string
	disk    *faultfs.FS
	process *process
}

// configFile is what a reload can change. One that is in use is never changed.
type configFile struct {
	maskID    string
	revisions map[string]int
	// unserved is the source that the file leaves out, or empty.
	unserved string
}

// process is one run of a gateway. It implements runner.Sources.
type process struct {
	sim   *simulation
	node  *node
	clock processClock
	// file is the config file as the process last read it, and applied the last that has come into force.
	file, applied atomic.Pointer[configFile]
	// isReloading is set from the start of a reload to its end.
	isReloading atomic.Bool
	// reloads counts the reloads that have begun or ended.
	reloads atomic.Int64
	// group has the process's own goroutines, and those of its clients.
	group *tasks.Group
	// set is nil until the process has started.
	set atomic.Pointer[runner.Set]

	// suspendedUntil belongs to the simulation's goroutine. Until then nothing of the process happens.
	suspendedUntil time.Time
	wasSuspended   atomic.Bool
	isDead         atomic.Bool
	sourceIsDown   atomic.Bool
	// releases counts its handovers.
	releases atomic.Int64
	// tables maps each name to the feed.Table that was last given to a feed.
	tables sync.Map

	mu        sync.Mutex
	downUntil [services]time.Time
	running   map[string]bool
	// placement is the last that the coordinator has given it, and released what it has handed over since.
	placement placement
	released  map[string]bool
	// claimBeganIn has the generation that it knew when it last read each table's state in order to claim it.
	claimBeganIn map[string]int
}

func (s *simulation) boot(n *node) {
	p := &process{
		sim: s, node: n, group: tasks.NewGroup(context.Background()),
		running: map[string]bool{}, released: map[string]bool{}, claimBeganIn: map[string]int{},
	}
	p.clock = processClock{s.clock, p}
	p.file.Store(s.file)
	p.applied.Store(s.file)
	n.process = p
	p.group.Go(func(ctx context.Context) {
		for p.serve(ctx) != nil && clock.Wait(ctx, p.clock, time.Second, nil) {
		}
	})
}

// serve runs a set of runners until the context ends, unless it fails to start.
func (p *process) serve(ctx context.Context) error {
	store, err := table.OpenStore(p.node.disk, "/data", p.clock.Now)
	if err != nil {
		return err
	}
	defer store.Close()
	options := runner.Options{
		Store: store, Sources: p, Memory: memory.Budgets{Uncommitted: 1 << 20}, Clock: p.clock,
		Log: slog.New(claimLog{process: p}), OnFreshnessWait: func(string, time.Duration) {},
	}
	if p.sim.hasLake {
		l := lake.New(lake.Options{
			Bucket: simBucket{p.sim.objects, p}, Location: "sim:", ID: store.ID(), CacheBytes: p.sim.cacheBytes, Now: p.clock.Now,
		})
		store.UseRemote(l.OpenChunk, l.CacheBytes)
		options.Lake = l
		options.NewLakeOwner = func(name, _ string) *lake.Owner { return l.Owner(name, lake.Settings{}, noColdTables{}) }
	}
	if p.sim.isCluster() {
		options.Node = p.node.name
	}
	set, err := runner.Start(ctx, options)
	if err != nil {
		return err
	}
	defer set.Close()
	p.set.Store(set)
	if p.sim.isCluster() {
		p.sendHeartbeats(ctx, set)
	}
	<-ctx.Done()
	return nil
}

// call is a request over the network. It takes time, and the request or its reply may be lost.
func (p *process) call(ctx context.Context, to service, label string, do func() error) error {
	if err := p.wait(ctx, time.Millisecond, label); err != nil {
		return err
	}
	p.mu.Lock()
	isDown := p.clock.Now().Before(p.downUntil[to]) || p.isDead.Load()
	p.mu.Unlock()
	if to == toSource {
		p.sourceIsDown.Store(isDown)
	}
	switch {
	case isDown:
		return errOutage
	case p.strikes(p.sim.lossRate):
		return errLost
	}
	err := do()
	if p.strikes(p.sim.lossRate) {
		return errLost
	}
	if p.strikes(p.sim.lossRate) { // a slow reply
		return errors.Join(p.wait(ctx, p.sim.duration(2*maxWait), label), err)
	}
	return err
}

func (p *process) wait(ctx context.Context, d time.Duration, label string) error {
	select {
	case <-p.clock.labelled(d, " "+label):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// strikes decides whether a fault with that chance happens now.
func (p *process) strikes(chance float64) bool {
	if p.sim.isCalm.Load() || !p.sim.chance(chance) {
		return false
	}
	p.sim.faults.Add(1)
	return true
}

// runAlone fails the test if the process is running the same thing already.
func (p *process) runAlone(what string) (done func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.running[what] {
		p.sim.failf("%s runs %s twice at once", p.node.name, what)
	}
	p.running[what] = true
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.running, what)
	}
}

func (p *process) List(ctx context.Context) ([]string, error) {
	return slices.Clone(p.sim.names), p.call(ctx, toSource, "list", func() error { return nil })
}

func (p *process) CheckAccess(context.Context, string) error { return nil }

func (p *process) Serves(name string) bool { return name != p.file.Load().unserved }

func (p *process) Outage() *feed.Fault {
	if !p.sourceIsDown.Load() {
		return nil
	}
	return &feed.Fault{Cause: status.Kafka, Message: errOutage.Error(), IsOutage: true}
}

func (p *process) Settings(_, name string) runner.Settings {
	file := p.file.Load()
	return runner.Settings{
		Revision: fmt.Sprint(file.maskID, file.revisions[name]),
		Name:     name, Terms: feed.Terms{System: "the simulation", Kind: "log"}, MaskID: file.maskID,
		Table:   table.Options{History: 30 * time.Second, LogRetention: time.Minute, MaxSnapshots: 100},
		MaxWait: maxWait, FailsWhenStale: p.sim.failsWhenStale, RollEvery: 10 * time.Second, PollEvery: pollEvery,
		UnusedFields: func(*schema.Schema, *schema.DecodeSettings) []string { return nil },
		UnusedInMode: func(schema.Mode, func(schema.Mode) bool) []string { return nil },
	}
}

func (p *process) NewFeed(name string, into feed.Table) feed.Feed {
	p.tables.Store(name, into)
	return &simFeed{process: p, name: name, source: p.sim.sources[name], table: into, maskID: p.file.Load().maskID}
}

// placement says which node has each table. The coordinator replaces it with each change.
type placement struct {
	generation int
	owners     map[string]*node
}

// sendHeartbeats is a node's part in the cluster. It learns of a new placement
// only by a heartbeat, and so may act on an old one for any length of time.
func (p *process) sendHeartbeats(ctx context.Context, set *runner.Set) {
	for clock.Wait(ctx, p.clock, beatEvery, set.ConfirmationWanted()) {
		endConfirmation := set.BeginConfirmation()
		var latest placement
		err := p.call(ctx, toCoordinator, "heartbeat", func() error {
			latest = *p.sim.placement.Load()
			return nil
		})
		switch {
		case err != nil:
			endConfirmation(nil, err)
		case latest.generation == p.generation():
			endConfirmation(func(name string) bool { return latest.owners[name] == p.node }, nil)
		default:
			endConfirmation(nil, nil)
			p.reassign(func() {
				p.placement = latest
				clear(p.released)
			})
		}
	}
}

func (p *process) generation() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.placement.generation
}

func (p *process) reassign(changeLocked func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	changeLocked()
	owners, released := p.placement.owners, maps.Clone(p.released)
	p.set.Load().Assign(func(name string) bool { return owners[name] == p.node && !released[name] })
}

func (p *process) beginClaim(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.claimBeganIn[name] = p.placement.generation
}

// checkTruncationIsStored fails the test unless the table has committed that its source was truncated.
func (p *process) checkTruncationIsStored(name string) {
	paused, _ := p.tables.Load(name)
	if paused.(feed.Table).Head().Progress.Positions[0].Lost == 0 {
		p.sim.failf("%s says that %s is paused before it has stored why", p.node.name, name)
	}
}

// claimLog is a process's log. It tells the model of each table that is taken over from the lake.
type claimLog struct {
	process *process
	table   string
}

func (l claimLog) Enabled(context.Context, slog.Level) bool { return true }
func (l claimLog) WithGroup(string) slog.Handler            { return l }

func (l claimLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	return claimLog{l.process, attrs[0].Value.String()}
}

func (l claimLog) Handle(_ context.Context, r slog.Record) error {
	p := l.process
	var attrs []slog.Attr
	r.Attrs(func(a slog.Attr) bool {
		attrs = append(attrs, a)
		return a.Key != "stack"
	})
	if r.Message == "internal error: please report it" && !strings.Contains(attrs[0].Value.String(), "(*simFeed).write(") {
		p.sim.failf("%s panicked: %v", p.node.name, attrs)
	}
	p.sim.tracef("%s logs for %s: %s %.200q", p.node.name, l.table, r.Message, attrs)
	if r.Message == "table is paused" && attrs[0].Value.String() == string(status.Truncated) {
		p.checkTruncationIsStored(l.table)
	}
	if p.sim.model.reusesNames {
		return nil
	}
	if p.sim.isCluster() && (r.Message == "restored from the lake" || r.Message == "rebuilding") {
		p.sim.model.checkEpoch(l.table, attrs[0].Value.Uint64())
	}
	if r.Message == "restored from the lake" {
		p.mu.Lock()
		c := claim{epoch: attrs[0].Value.Uint64(), from: p.claimBeganIn[l.table], to: p.placement.generation}
		p.mu.Unlock()
		p.sim.model.checkClaim(l.table, c)
	}
	return nil
}
