package cluster

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/system/clock"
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

func (n *Node) answerSignOuts(_ context.Context, q signOutsMessage) (answer signOutsMessage, err error) {
	known := n.local.SignOuts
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
func (n *Node) callMembers(ctx context.Context, p *placement, q signOutsMessage) error {
	if p == nil {
		return errors.New("this node has not joined the cluster")
	}
	ctx, cancel := context.WithTimeout(ctx, askTime)
	defer cancel()
	var calling sync.WaitGroup
	failures := make([]error, len(p.Members))
	for i, m := range p.Members {
		if m == n.self {
			continue
		}
		calling.Go(func() {
			var answer signOutsMessage
			answer, failures[i] = ask[signOutsMessage](ctx, n.peers, m, signOutsCall, q)
			n.local.SignOuts.Add(parseSignOuts(answer.SignOuts)...)
		})
	}
	calling.Wait()
	return errors.Join(failures...)
}

// AnnounceSignOut tells the other nodes and the lake. It fails only if the sign-out
// is stored neither in the lake nor on every member. It is then tried again.
func (n *Node) AnnounceSignOut(ctx context.Context, out auth.SignOut) error {
	var (
		telling   sync.WaitGroup
		onMembers error
	)
	telling.Go(func() {
		onMembers = n.callMembers(ctx, n.current(), signOutsMessage{SignOuts: []string{out.String()}})
	})
	writing, cancel := context.WithTimeout(ctx, signOutLakeTime)
	defer cancel()
	inLake := n.putSignOut(writing, out)
	telling.Wait()
	onMembers = errors.Join(onMembers, n.local.SignOuts.Save())
	if inLake != nil || onMembers != nil {
		n.Log.Warn("a sign-out has not reached every node and the lake yet", "error", errors.Join(inLake, onMembers))
	}
	if inLake != nil && onMembers != nil {
		return failure.New(failure.Unavailable, "the session has ended on this node, "+
			"and will end on the others once they or the lake can be reached: try again later")
	}
	return nil
}

func (n *Node) putSignOut(ctx context.Context, out auth.SignOut) error {
	return n.Lake.Put(ctx, signOutsDir+"/"+out.String(), strings.NewReader(""))
}

// learnSignOuts adds the sign-outs that the members know of. A member that does not answer is asked again soon.
func (n *Node) learnSignOuts(p *placement) {
	if n.local.SignOuts != nil {
		_ = n.callMembers(n.ctx, p, signOutsMessage{Digest: n.local.SignOuts.Digest()})
	}
}

// readSignOuts adds the lake's sign-outs, and returns them.
func (n *Node) readSignOuts(ctx context.Context) ([]auth.SignOut, error) {
	keys, err := n.Lake.List(ctx, signOutsDir)
	var names []string
	for key := range keys {
		names = append(names, path.Base(key))
	}
	stored := parseSignOuts(names)
	n.local.SignOuts.Add(stored...)
	return stored, err
}

// compareWithLake also gives the lake the sign-outs that it lacks, and removes those that have expired.
func (n *Node) compareWithLake(ctx context.Context) error {
	stored, err := n.readSignOuts(ctx)
	if err != nil {
		return err
	}
	now := time.Now()
	inLake := map[auth.SignOut]bool{}
	for _, out := range stored {
		inLake[out] = true
	}
	missing := slices.DeleteFunc(n.local.SignOuts.All(), func(out auth.SignOut) bool {
		return inLake[out] || out.Expired(now)
	})
	for _, out := range missing[:min(len(missing), maxLakeWrites)] {
		if err := n.putSignOut(ctx, out); err != nil {
			return err
		}
	}
	expired := slices.DeleteFunc(stored, func(out auth.SignOut) bool { return !out.Expired(now) })
	for _, out := range expired[:min(len(expired), maxLakeWrites)] {
		if err := n.Lake.Delete(ctx, signOutsDir+"/"+out.String()); err != nil {
			return err
		}
	}
	return nil
}

// shareSignOuts reads the lake's sign-outs before the node takes any request, and then keeps comparing.
func (n *Node) shareSignOuts() {
	if n.local.SignOuts == nil {
		return
	}
	ctx, cancel := context.WithTimeout(n.ctx, signOutLakeTime)
	defer cancel()
	if _, err := n.readSignOuts(ctx); err != nil {
		n.Log.Warn("cannot read the lake's sign-outs, so the other nodes will be asked for them", "error", err)
	}
	n.running.Go(func() {
		for clock.Sleep(n.ctx, comparePeerEvery) {
			n.learnSignOuts(n.current())
		}
	})
	n.running.Go(func() {
		failing := false
		for ; n.ctx.Err() == nil; clock.Sleep(n.ctx, compareLakeEvery) {
			err := n.compareWithLake(n.ctx)
			if err != nil && !failing && n.ctx.Err() == nil {
				n.Log.Warn("cannot compare sign-outs with the lake", "error", err)
			}
			failing = err != nil
		}
	})
}
