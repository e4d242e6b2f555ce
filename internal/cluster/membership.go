package cluster

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/runner"
	"github.com/frazil-io/frazil/internal/system/clock"
	"github.com/frazil-io/frazil/internal/system/tasks"
	"github.com/frazil-io/frazil/internal/table"
)

const (
	// beatEvery is also how soon a member hears of a rebalance.
	beatEvery = 500 * time.Millisecond
	// handOverTime bounds a planned stop. What is not rolled by then is read from Kafka again.
	handOverTime    = 20 * time.Second
	handOverRetry   = 10 * time.Second
	handOversAtOnce = 32
	// lingerTime is how long requests to a member that has left may go on.
	lingerTime = 2 * time.Second
)

// membership is this node's part in the group: it learns each placement, and gives
// the set of runners its assignment. It is safe for concurrent use.
type membership struct {
	self   Member
	group  *kafka.Group
	tables *runner.Set
	peers  *peers
	work   *tasks.Group
	log    *slog.Logger

	// assigning is held from a change of placement or released until the set of runners has it. It comes before mu.
	assigning sync.Mutex

	mu        sync.RWMutex
	placement *placement // nil until there is one
	// released has the tables that were handed over since the placement was made.
	released map[string]bool
	leaving  bool
	// present has a context for each member, which ends after that member has left.
	present map[Member]presence
	// trouble is why this node is not in the group, if it is not.
	trouble error
}

type presence struct {
	context.Context
	end context.CancelFunc
}

func newMembership(o Options, tables *runner.Set, peers *peers, work *tasks.Group) *membership {
	return &membership{
		self: Member{rand.Text(), o.Listen}, group: o.Kafka.Group("frazil-"+o.Name, o.Timeout),
		tables: tables, peers: peers, work: work, log: o.Log,
		released: map[string]bool{}, present: map[Member]presence{},
	}
}

// state returns the placement, which is nil until there is one, and why this node is not in the group, if it is not.
func (m *membership) state() (p *placement, trouble error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.placement, m.trouble
}

func (m *membership) current() *placement {
	p, _ := m.state()
	return p
}

func (m *membership) owns(name string) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.placement != nil && m.placement.owner(name) == m.self && !m.released[name]
}

func (m *membership) owned() []string {
	return slices.DeleteFunc(m.tables.Known(), func(name string) bool { return !m.owns(name) })
}

// withOwner calls do with the other node that owns a table, until that leaves the cluster.
func (m *membership) withOwner(ctx context.Context, name string, do func(context.Context, Member) error) error {
	m.mu.RLock()
	var owner Member
	if m.placement != nil {
		owner = m.placement.owner(name)
	}
	present, known := m.present[owner]
	trouble := m.trouble
	m.mu.RUnlock()
	switch {
	case !known && trouble != nil:
		return fmt.Errorf("%w, and this node cannot join the cluster: %w", table.ErrNotOwner, trouble)
	case !known || owner == m.self:
		return table.ErrNotOwner
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(present, cancel)()
	return do(ctx, owner)
}

// stayJoined keeps this node in the group, through one generation after another.
// It calls onFirstJoin before the node is assigned any table.
func (m *membership) stayJoined(ctx context.Context, onFirstJoin func(context.Context, *placement)) {
	for ctx.Err() == nil {
		endConfirmation := m.tables.BeginConfirmation()
		p, err := m.join(ctx)
		endConfirmation(nil, unlessRejoin(err)) // so that a table which waits for one learns of the failure
		if err == nil {
			if m.current() == nil {
				onFirstJoin(ctx, p)
			}
			m.adopt(p)
			m.serveGeneration(ctx, p)
		} else if !errors.Is(err, kafka.ErrRejoin) {
			m.noteTrouble(err)
			clock.Sleep(ctx, beatEvery)
		}
	}
}

func unlessRejoin(err error) error {
	if errors.Is(err, kafka.ErrRejoin) {
		return nil
	}
	return err
}

// join tells the group which tables this node has, and returns the placement that the group's leader makes.
func (m *membership) join(ctx context.Context) (*placement, error) {
	own := claim{Member: m.self, Tables: m.tables.Stored()}
	if p := m.current(); p != nil {
		own.Generation, own.Tables = p.Generation, m.owned()
	}
	claimText, _ := json.Marshal(own)
	lead := func(generation int32, all [][]byte) []byte {
		claims := make([]claim, len(all))
		for i, text := range all {
			_ = json.Unmarshal(text, &claims[i]) // only gateways speak the group's protocol
		}
		text, _ := json.Marshal(place(generation, claims, m.tables.Known()))
		return text
	}
	text, err := m.group.Join(ctx, claimText, lead)
	p := &placement{}
	if err == nil {
		err = json.Unmarshal(text, p)
	}
	return p, err
}

// serveGeneration sends heartbeats, and returns once the placement is out of date.
// While Kafka is unavailable the node keeps its tables, which are then served as stale.
func (m *membership) serveGeneration(ctx context.Context, p *placement) {
	generation, end := context.WithCancel(ctx)
	defer end()
	surplus := slices.DeleteFunc(slices.Clone(p.Surplus), func(name string) bool { return !m.owns(name) })
	if len(surplus) > 0 {
		m.work.Go(func(context.Context) {
			defer end() // the next rebalance gives them to other nodes
			m.handOverSome(generation, surplus)
		})
	}
	for clock.Wait(generation, clock.System{}, beatEvery, m.tables.ConfirmationWanted()) {
		err := m.heartbeat(ctx, p)
		// A handover can outlast its generation, and the table that it released then needs a rebalance too.
		hasOrphans := len(surplus) == 0 && m.hasReleased()
		if errors.Is(err, kafka.ErrRejoin) || hasOrphans {
			return
		}
		m.noteTrouble(err)
	}
}

// heartbeat asks the group whether the placement still holds, and tells the tables.
func (m *membership) heartbeat(ctx context.Context, p *placement) error {
	endConfirmation := m.tables.BeginConfirmation()
	err := m.group.Heartbeat(ctx, p.Generation)
	if err == nil {
		endConfirmation(func(name string) bool { return p.owner(name) == m.self }, nil)
	} else {
		endConfirmation(nil, unlessRejoin(err))
	}
	return err
}

// handOverSome tries until at least one of the tables has been handed over.
func (m *membership) handOverSome(ctx context.Context, names []string) {
	for {
		m.handOver(ctx, names)
		isGone := func(name string) bool { return !m.owns(name) }
		if slices.ContainsFunc(names, isGone) || !clock.Sleep(ctx, handOverRetry) {
			return
		}
	}
}

// handOver has the tables rolled and stopped, and releases each for which that succeeds.
func (m *membership) handOver(ctx context.Context, names []string) {
	var group errgroup.Group
	group.SetLimit(handOversAtOnce)
	for _, name := range names {
		group.Go(func() error {
			err := m.tables.HandOver(ctx, name)
			if err == nil {
				m.reassign(func() { m.released[name] = true })
			}
			return err
		})
	}
	if err := group.Wait(); err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		m.log.Warn("cannot hand over every table", "error", err)
	}
}

// reassign makes a change to the placement or to the released tables, and gives the set of runners its new assignment.
func (m *membership) reassign(changeLocked func()) {
	m.assigning.Lock()
	defer m.assigning.Unlock()
	m.mu.Lock()
	changeLocked()
	p, released := m.placement, maps.Clone(m.released)
	m.mu.Unlock()
	m.tables.Assign(func(name string) bool { return p.owner(name) == m.self && !released[name] })
}

func (m *membership) hasReleased() bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return len(m.released) > 0 && !m.leaving
}

func (m *membership) noteTrouble(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil && m.trouble == nil && m.work.Context().Err() == nil {
		m.log.Warn("out of touch with the cluster's group", "error", err)
	}
	m.trouble = err
}

// learnFromPeers lets a node that is cut off from Kafka find that its tables have
// moved, and pass requests on. It reports whether any peer answered.
func (m *membership) learnFromPeers() (answered bool) {
	p, trouble := m.state()
	if p == nil || trouble == nil {
		return false
	}
	for _, member := range p.Members {
		if member == m.self {
			continue
		}
		ctx, cancel := context.WithTimeout(context.Background(), askTime)
		theirs, err := ask[placement](ctx, m.peers, member, placementCall, struct{}{})
		cancel()
		if err != nil {
			continue
		}
		answered = true
		// A placement that has this node in it is taken only from the group.
		if theirs.Generation > m.current().Generation && !slices.Contains(theirs.Members, m.self) {
			m.adopt(&theirs)
		}
	}
	return answered
}

// adopt makes the placement this node's.
func (m *membership) adopt(p *placement) {
	m.reassign(func() {
		m.placement = p
		if slices.Contains(p.Members, m.self) {
			m.trouble = nil
		}
		if !m.leaving {
			clear(m.released)
		}
		m.updatePresenceLocked(p.Members)
	})
	m.log.Info("the cluster has changed",
		"generation", p.Generation, "nodes", len(p.Members), "tables_here", len(m.owned()))
}

func (m *membership) updatePresenceLocked(members []Member) {
	for member, was := range m.present {
		if !slices.Contains(members, member) {
			time.AfterFunc(lingerTime, was.end)
			delete(m.present, member)
		}
	}
	for _, member := range members {
		if _, known := m.present[member]; !known {
			ctx, end := context.WithCancel(context.Background())
			m.present[member] = presence{ctx, end}
		}
	}
}

// handOverAll hands over every table that it can in time, and takes none back.
func (m *membership) handOverAll() {
	ctx, cancel := context.WithTimeout(context.Background(), handOverTime)
	defer cancel()
	m.mu.Lock()
	m.leaving = true
	m.mu.Unlock()
	m.handOver(ctx, m.owned())
}

// leaveGroup leaves, and waits briefly for the next placement, so that waiting requests can still be passed on.
func (m *membership) leaveGroup() {
	ctx, cancel := context.WithTimeout(context.Background(), lingerTime)
	defer cancel()
	if m.group.Leave(ctx) != nil {
		return
	}
	m.noteTrouble(errors.New("it is stopping"))
	isMember := func(p *placement) bool { return p != nil && slices.Contains(p.Members, m.self) }
	for isMember(m.current()) && m.learnFromPeers() && clock.Sleep(ctx, pollEvery) {
	}
}
