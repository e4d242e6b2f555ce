package auth

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/frazil-io/frazil/internal/failure"
)

// SignOut says that a session has ended. It matters until the last of the session's credentials would have expired.
type SignOut struct {
	session      session
	untilSeconds int64
}

const signOutFormat = "%016x-%016x-%d"

// String formats the sign-out as it is stored, and passed between nodes. It can serve as a file's name.
func (s SignOut) String() string {
	return fmt.Sprintf(signOutFormat, s.session.holder, s.session.number, s.untilSeconds)
}

// ParseSignOut reads what String gives.
func ParseSignOut(text string) (s SignOut, ok bool) {
	_, err := fmt.Sscanf(text, signOutFormat, &s.session.holder, &s.session.number, &s.untilSeconds)
	return s, err == nil && s.String() == text
}

// Expired reports whether the sign-out no longer matters.
func (s SignOut) Expired(now time.Time) bool { return now.Unix() > s.untilSeconds }

const (
	// maxSignOutsPerCaller keeps one caller from using up maxSignOuts.
	maxSignOutsPerCaller = 10_000
	maxSignOuts          = 100_000

	signOutsFile   = "auth.signouts"
	signOutsHeader = "frazil sign-outs 1"
)

var (
	// ErrNotStored means that a sign-out is in force, but a restart would undo it until it can be stored.
	ErrNotStored = failure.New(failure.Unavailable,
		"the session has ended, but that is not stored yet and a restart could undo it: try again later")

	errTooManySignOuts = failure.New(failure.Unavailable,
		"too many sessions were signed out in the last day, and this one was not: "+
			"change the client's secret to end all of its sessions, or try again later")
)

// SignOuts is the sessions that have been signed out, and the open requests and connections of the others.
// It is safe for concurrent use.
type SignOuts struct {
	now func() time.Time

	mu       sync.RWMutex
	until    map[session]int64
	watchers map[session]map[*func()]bool
	// digest is a hash of the sessions in until, which does not depend on their order.
	digest  uint64
	unsaved bool

	saving sync.Mutex
	files  Files // nil if nothing is stored
}

func newSignOuts(now func() time.Time) *SignOuts {
	return &SignOuts{now: now, until: map[session]int64{}, watchers: map[session]map[*func()]bool{}}
}

// Load reads the sign-outs that the files hold, and keeps all later ones there. Call it before any other method.
func (s *SignOuts) Load(files Files) error {
	s.files = files
	text, err := files.ReadFile(signOutsFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("%s: %w", signOutsFile, err)
	}
	lines, valid := strings.CutPrefix(string(text), signOutsHeader+"\n")
	for line := range strings.Lines(lines) {
		out, ok := ParseSignOut(strings.TrimSuffix(line, "\n"))
		valid = valid && ok
		s.addLocked(out)
	}
	if !valid {
		return fmt.Errorf("%s in the data directory is damaged, or a newer frazil's: remove it, and %s too, "+
			"or sessions that were signed out will work again", signOutsFile, keyFile)
	}
	return nil
}

func (s *SignOuts) has(of session) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	_, ended := s.until[of]
	return ended
}

// addOwn adds a sign-out that was asked of this gateway, and stores it.
func (s *SignOuts) addOwn(out SignOut) error {
	s.mu.Lock()
	s.forgetExpiredLocked()
	ofHolder := 0
	for other := range s.until {
		if other.holder == out.session.holder {
			ofHolder++
		}
	}
	full := ofHolder >= maxSignOutsPerCaller || len(s.until) >= maxSignOuts
	if !full {
		s.addLocked(out)
	}
	s.mu.Unlock()
	if full {
		return errTooManySignOuts
	}
	if s.Save() != nil {
		return ErrNotStored
	}
	return nil
}

// Add ends the sessions that other nodes have signed out. It does not store them.
func (s *SignOuts) Add(outs ...SignOut) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, out := range outs {
		s.addLocked(out)
	}
}

func (s *SignOuts) addLocked(out SignOut) {
	known, had := s.until[out.session]
	if out.Expired(s.now()) || known >= out.untilSeconds {
		return
	}
	s.until[out.session] = out.untilSeconds
	s.unsaved = true
	if !had {
		s.digest ^= out.session.hash()
	}
	for do := range s.watchers[out.session] {
		(*do)()
	}
	delete(s.watchers, out.session)
}

func (of session) hash() uint64 {
	return xxh3.HashSeed(binary.BigEndian.AppendUint64(nil, uint64(of.number)), of.holder)
}

func (s *SignOuts) forgetExpiredLocked() {
	now := s.now()
	maps.DeleteFunc(s.until, func(of session, until int64) bool {
		expired := SignOut{of, until}.Expired(now)
		if expired {
			s.digest ^= of.hash()
			s.unsaved = true
		}
		return expired
	})
}

// Save forgets the sign-outs that have expired, and stores the rest if they have changed.
// Call it every few seconds, so that one which could not be stored is tried again.
func (s *SignOuts) Save() error {
	s.saving.Lock()
	defer s.saving.Unlock()
	s.mu.Lock()
	s.forgetExpiredLocked()
	changed := s.unsaved
	s.unsaved = false
	s.mu.Unlock()
	if !changed || s.files == nil {
		return nil
	}
	text := []byte(signOutsHeader + "\n")
	for _, out := range s.All() {
		text = fmt.Appendln(text, out)
	}
	if err := s.files.WriteFile(signOutsFile, text); err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.unsaved = true
		return fmt.Errorf("%s: %w", signOutsFile, err)
	}
	return nil
}

// All returns the sign-outs, in no order.
func (s *SignOuts) All() []SignOut {
	s.mu.RLock()
	defer s.mu.RUnlock()
	all := make([]SignOut, 0, len(s.until))
	for of, until := range s.until {
		all = append(all, SignOut{of, until})
	}
	return all
}

// Digest returns a number that two nodes share if they know of the same sessions.
func (s *SignOuts) Digest() uint64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.digest
}

func (s *SignOuts) watch(of session, do func()) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ended := s.until[of]; ended {
		do()
		return func() {}
	}
	if s.watchers[of] == nil {
		s.watchers[of] = map[*func()]bool{}
	}
	s.watchers[of][&do] = true
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watchers[of], &do)
		if len(s.watchers[of]) == 0 {
			delete(s.watchers, of)
		}
	}
}
