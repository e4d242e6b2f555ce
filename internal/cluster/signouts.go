package cluster

import (
	"context"
	"errors"
	"log/slog"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/lake/bucket"
	"github.com/frazil-io/frazil/internal/system/clock"
	"github.com/frazil-io/frazil/internal/system/tasks"
)

// A token works on every node, so a sign-out must too. The node that is asked tells
// the others at once, and writes an empty object to the lake for those that are
// down or yet to come. Each node also compares what it knows with the others and
// with the lake, so either way is enough while the other is broken.
const (
	signOutsDir      = "_frazil/signouts"
	comparePeerEvery = time.Second
	compareLakeEvery = 10 * time.Second
	// signOutLakeTime bounds a call to the lake that a request, or the start of a node, waits for.
	signOutLakeTime = 5 * time.Second
	// maxLakeWrites bounds the writes and the removals of one comparison.
	maxLakeWrites = 200
)

// signOutSharer keeps this node's sign-outs in step with the other nodes' and the lake's.
type signOutSharer struct {
	known      *auth.SignOuts // nil without authentication
	membership *membership
	peers      *peers
	lake       bucket.Bucket
	log        *slog.Logger
}

// signOutsMessage is both the question and the answer of a call. A question with
// no sign-outs asks for all of them, unless the digests are equal.
type signOutsMessage struct {
	Digest   uint64
	SignOuts []string
}

func parseSignOuts(texts []string) (outs []auth.SignOut) {
	for _, text := range texts {
		if out, ok := auth.ParseSignOut(text); ok {
			outs = append(outs, out)
		}
	}
	return outs
}

func (s *signOutSharer) answer(_ context.Context, q signOutsMessage) (answer signOutsMessage, err error) {
	known := s.known
	if known == nil {
		return answer, nil
	}
	if len(q.SignOuts) > 0 {
		known.Add(parseSignOuts(q.SignOuts)...)
		return answer, known.Save()
	}
	if q.Digest != known.Digest() {
		for _, out := range known.All() {
			answer.SignOuts = append(answer.SignOuts, out.String())
		}
	}
	return answer, nil
}

// callMembers puts the question to each other member, and takes the sign-outs that they answer with.
func (s *signOutSharer) callMembers(ctx context.Context, p *placement, q signOutsMessage) error {
	if p == nil {
		return errors.New("this node has not joined the cluster")
	}
	ctx, cancel := context.WithTimeout(ctx, askTime)
	defer cancel()
	var calling sync.WaitGroup
	failures := make([]error, len(p.Members))
	for i, m := range p.Members {
		if m == s.membership.self {
			continue
		}
		calling.Go(func() {
			var answer signOutsMessage
			answer, failures[i] = ask[signOutsMessage](ctx, s.peers, m, signOutsCall, q)
			s.known.Add(parseSignOuts(answer.SignOuts)...)
		})
	}
	calling.Wait()
	return errors.Join(failures...)
}

// announce is Node.AnnounceSignOut.
func (s *signOutSharer) announce(ctx context.Context, out auth.SignOut) error {
	var (
		telling   sync.WaitGroup
		onMembers error
	)
	telling.Go(func() {
		onMembers = s.callMembers(ctx, s.membership.current(), signOutsMessage{SignOuts: []string{out.String()}})
	})
	writing, cancel := context.WithTimeout(ctx, signOutLakeTime)
	defer cancel()
	inLake := s.putInLake(writing, out)
	telling.Wait()
	onMembers = errors.Join(onMembers, s.known.Save())
	if inLake != nil || onMembers != nil {
		s.log.Warn("a sign-out has not reached every node and the lake yet", "error", errors.Join(inLake, onMembers))
	}
	if inLake != nil && onMembers != nil {
		return failure.New(failure.Unavailable, "the session has ended on this node, "+
			"and will end on the others once they or the lake can be reached: try again later")
	}
	return nil
}

func (s *signOutSharer) putInLake(ctx context.Context, out auth.SignOut) error {
	return s.lake.Put(ctx, signOutsDir+"/"+out.String(), strings.NewReader(""))
}

// learnFromMembers adds the sign-outs that the members know of. A member that does not answer is asked again soon.
func (s *signOutSharer) learnFromMembers(ctx context.Context, p *placement) {
	if s.known != nil {
		_ = s.callMembers(ctx, p, signOutsMessage{Digest: s.known.Digest()})
	}
}

// readLake adds the lake's sign-outs, and returns them.
func (s *signOutSharer) readLake(ctx context.Context) ([]auth.SignOut, error) {
	keys, err := s.lake.List(ctx, signOutsDir)
	var names []string
	for key := range keys {
		names = append(names, path.Base(key))
	}
	stored := parseSignOuts(names)
	s.known.Add(stored...)
	return stored, err
}

// compareWithLake also gives the lake the sign-outs that it lacks, and removes those that have expired.
func (s *signOutSharer) compareWithLake(ctx context.Context) error {
	stored, err := s.readLake(ctx)
	if err != nil {
		return err
	}
	now := time.Now()
	inLake := map[auth.SignOut]bool{}
	for _, out := range stored {
		inLake[out] = true
	}
	missing := slices.DeleteFunc(s.known.All(), func(out auth.SignOut) bool {
		return inLake[out] || out.Expired(now)
	})
	for _, out := range missing[:min(len(missing), maxLakeWrites)] {
		if err := s.putInLake(ctx, out); err != nil {
			return err
		}
	}
	expired := slices.DeleteFunc(stored, func(out auth.SignOut) bool { return !out.Expired(now) })
	for _, out := range expired[:min(len(expired), maxLakeWrites)] {
		if err := s.lake.Delete(ctx, signOutsDir+"/"+out.String()); err != nil {
			return err
		}
	}
	return nil
}

// start reads the lake's sign-outs before the node takes any request, and then keeps comparing.
func (s *signOutSharer) start(work *tasks.Group) {
	if s.known == nil {
		return
	}
	ctx, cancel := context.WithTimeout(work.Context(), signOutLakeTime)
	defer cancel()
	if _, err := s.readLake(ctx); err != nil {
		s.log.Warn("cannot read the lake's sign-outs, so the other nodes will be asked for them", "error", err)
	}
	work.Go(func(ctx context.Context) {
		for clock.Sleep(ctx, comparePeerEvery) {
			s.learnFromMembers(ctx, s.membership.current())
		}
	})
	work.Go(func(ctx context.Context) {
		failing := false
		for ; ctx.Err() == nil; clock.Sleep(ctx, compareLakeEvery) {
			err := s.compareWithLake(ctx)
			if err != nil && !failing && ctx.Err() == nil {
				s.log.Warn("cannot compare sign-outs with the lake", "error", err)
			}
			failing = err != nil
		}
	})
}
