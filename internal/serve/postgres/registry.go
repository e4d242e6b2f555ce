package postgres

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"math"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/frazil-io/frazil/internal/query"
)

// registry knows the open sessions, so that one connection can stop what another does.
type registry struct {
	mu        sync.Mutex
	lastID    uint32
	processes map[uint32]*process
}

// process is the part of a session that other connections can reach.
type process struct {
	key   pgproto3.BackendKeyData
	owner string // the caller's name
	// terminate ends the session, and what it is doing.
	terminate func()
	// working cancels the statement that the session is waiting for, if any.
	working atomic.Pointer[context.CancelFunc]
}

// add registers a session until remove is called.
func (r *registry) add(owner string, terminate func()) *process {
	r.mu.Lock()
	defer r.mu.Unlock()
	for taken := true; taken; taken = r.processes[r.lastID] != nil {
		r.lastID = r.lastID%math.MaxInt32 + 1 // SQL has it as an integer
	}
	p := &process{owner: owner, terminate: terminate}
	p.key = pgproto3.BackendKeyData{ProcessID: r.lastID, SecretKey: make([]byte, 4)}
	_, _ = rand.Read(p.key.SecretKey) // it never fails
	r.processes[r.lastID] = p
	return p
}

func (r *registry) remove(p *process) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.processes, p.key.ProcessID)
}

// find returns nil if no session has the id.
func (r *registry) find(id uint32) *process {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.processes[id]
}

// cancel answers a cancel request, which must know the session's secret.
func (r *registry) cancel(request *pgproto3.CancelRequest) {
	if p := r.find(request.ProcessID); p != nil && subtle.ConstantTimeCompare(p.key.SecretKey, request.SecretKey) == 1 {
		p.cancel()
	}
}

// signal cancels the statement of one of the caller's own sessions, and with terminate also closes the session.
func (r *registry) signal(caller string, id uint32, terminate bool) (found bool, err error) {
	p := r.find(id)
	if p == nil {
		return false, nil
	}
	if p.owner != caller {
		return false, query.Errorf(forbidden, "session %d belongs to another client", id)
	}
	if terminate {
		p.terminate()
	}
	p.cancel()
	return true, nil
}

func (p *process) cancel() {
	if cancel := p.working.Load(); cancel != nil {
		(*cancel)()
	}
}

// startWork lets other connections cancel what the session is about to wait for, until endWork.
func (p *process) startWork(cancel *context.CancelFunc) { p.working.Store(cancel) }

func (p *process) endWork() { p.working.Store(nil) }
