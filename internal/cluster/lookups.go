package cluster

import (
	"context"
	"time"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/read/lookup"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/memory"
)

// partBytes is about the most that a frame of rows holds. Both ends of a call
// copy each frame whole, and keep a buffer of that size.
const partBytes = 32 << 10

// lookupQuestion is a lookup.Request. A node of the first release sends no
// InParts, and is answered in one frame. It also ignores InParts, and answers in one frame.
type lookupQuestion struct {
	lookup.Request
	InParts bool
}

// lookupPart has the fields of a lookup.Answer, which the first release sends.
// In parts, the first frame has those, with matches that have no rows yet.
type lookupPart struct {
	Snapshot   uint64
	Schema     *schema.Schema
	Age        time.Duration
	Stale      string
	Incomplete bool
	Matches    []lookup.Match
	IsPage     bool
	Next       string
	// Bytes is the memory that the rows of all later frames take.
	Bytes int64
	// Rows go to the matches whose indexes are in Places.
	Rows   []*lookup.Row
	Places []int
}

// Lookup is a lookup.Func for every table.
func (n *Node) Lookup(ctx context.Context, r lookup.Request) (answer lookup.Answer, err error) {
	before := r.Loan.Used()
	err = n.route(ctx, r.Table, func() (err error) {
		r.Loan.Forget(r.Loan.Used() - before) // what an attempt that failed has counted
		answer, err = n.local.Lookup(ctx, r)
		return err
	}, func(ctx context.Context, owner Member) error {
		r.Loan.Forget(r.Loan.Used() - before)
		answer = lookup.Answer{}
		return askStream(ctx, n.peers, owner, lookupCall, lookupQuestion{r, true}, func(p lookupPart) error {
			return p.addTo(&answer, r.Loan)
		})
	})
	if err == nil && r.Keys == nil && r.Selection != nil && !answer.IsPage {
		return lookup.Answer{}, errOwnerLacksIndexes
	}
	return answer, err
}

var errOwnerLacksIndexes = failure.New(failure.Unavailable,
	"the table's node runs a release that has no lookups by an indexed column: upgrade it")

func (p lookupPart) addTo(answer *lookup.Answer, loan *memory.Loan) error {
	if p.Places == nil {
		*answer = lookup.Answer{
			Snapshot: p.Snapshot, Schema: p.Schema, Age: p.Age, Stale: p.Stale, Incomplete: p.Incomplete, Matches: p.Matches,
			IsPage: p.IsPage, Next: p.Next,
		}
		return loan.Use(p.Bytes + rowBytes(p.Matches))
	}
	for i, place := range p.Places {
		answer.Matches[place].Rows = append(answer.Matches[place].Rows, p.Rows[i])
	}
	return nil
}

func rowBytes(matches []lookup.Match) (total int64) {
	for _, m := range matches {
		for _, row := range m.Rows {
			total += row.Bytes()
		}
	}
	return total
}

// answerLookup answers another node's lookup, from this node's memory.
func (n *Node) answerLookup(ctx context.Context, q lookupQuestion, to reply[lookupPart]) error {
	if err := n.local.Tables.Ready(ctx, q.Table); err != nil {
		return err
	}
	q.Loan = n.Memory.Answers.Loan()
	defer q.Loan.Release()
	var answer lookup.Answer
	err := q.Loan.Run(ctx, func() (err error) {
		answer, err = n.local.Lookup(ctx, q.Request)
		return err
	})
	if err != nil {
		return err
	}
	q.Loan.Trim()
	q.Loan.Watch(to.sender.Disconnect)

	head := lookupPart{
		Snapshot: answer.Snapshot, Schema: answer.Schema.ForReaders(),
		Age: answer.Age, Stale: answer.Stale, Incomplete: answer.Incomplete, IsPage: answer.IsPage, Next: answer.Next,
	}
	total := rowBytes(answer.Matches)
	if !q.InParts || total <= partBytes {
		head.Matches = answer.Matches
		return to.send(head)
	}
	head.Bytes = total
	head.Matches = make([]lookup.Match, len(answer.Matches))
	for i, m := range answer.Matches {
		head.Matches[i].Prefix = m.Prefix
	}
	if err := to.send(head); err != nil {
		return err
	}
	return sendRows(answer.Matches, to)
}

func sendRows(matches []lookup.Match, to reply[lookupPart]) error {
	var (
		part lookupPart
		size int64
	)
	for place, m := range matches {
		for _, row := range m.Rows {
			if size >= partBytes {
				if err := to.send(part); err != nil {
					return err
				}
				part.Rows = part.Rows[:0]
				part.Places = part.Places[:0]
				size = 0
			}
			part.Rows = append(part.Rows, row)
			part.Places = append(part.Places, place)
			size += row.Bytes()
		}
	}
	return to.send(part)
}
