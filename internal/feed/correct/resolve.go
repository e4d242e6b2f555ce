package correct

import (
	"context"
	"iter"
	"math"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/frazil-io/frazil/internal/decode/correction"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
	"github.com/frazil-io/frazil/internal/table/keyindex"
)

// passesOfResolution returns the rows that resolve reads: the upserts and the deletes
// that compete, and the rows whose keys alone they may compete for.
func (s *survey) passesOfResolution() [3]chunk.Seqs {
	switch s.Plan.Resolution {
	case correction.NewKeys:
		return [3]chunk.Seqs{s.current[schema.Upsert], s.current[schema.Delete]}
	case correction.FirstKeys:
		return [3]chunk.Seqs{s.stored[schema.Upsert], s.stored[schema.Delete]}
	case correction.Reorder:
		// The log may have a row and no longer the delete that followed it. So a key that is gone stays gone.
		earlierDeletes := s.stored[schema.Delete].AndNot(s.current[schema.Delete])
		return [3]chunk.Seqs{s.stored[schema.Upsert], earlierDeletes, s.current[schema.Upsert]}
	default:
		return [3]chunk.Seqs{}
	}
}

// resolve returns the rows that will be in live or in deleted.
func (s *survey) resolve(ctx context.Context) (chunk.Seqs, error) {
	switch s.Plan.Resolution {
	case correction.Unchanged:
		return s.current[schema.Upsert].AndNot(s.failed).Or(s.current[schema.Delete]), nil
	case correction.KeepAll:
		return s.stored[schema.Upsert].AndNot(s.failed), nil
	default:
	}
	passes := s.passesOfResolution()
	upserts, deletes := passes[0].AndNot(s.failed), passes[1]
	c := contest{survey: s, keys: keyindex.NewMap(s.Plan.OrderBy != "", s.Arena)}
	defer c.keys.Clear()
	c.places = newPlaces(s.head.Progress, s.Arena)
	defer c.places.clear()
	if err := c.openKeys(ctx, passes[2]); err != nil {
		return chunk.Seqs{}, err
	}
	if err := c.run(ctx, upserts, deletes); err != nil {
		return chunk.Seqs{}, err
	}
	winners := upserts.Or(deletes).AndNot(c.losers.seqs())
	if s.Plan.Resolution == correction.Reorder {
		winners = winners.Or(s.current[schema.Delete])
	}
	return winners, nil
}

// contest lets stored rows claim their keys again, in the order in which they arrived.
type contest struct {
	*survey
	keys   *keyindex.Map
	places *places
	losers seqSet
}

// claim is a converted row, as far as the ordering rule needs it.
type claim struct {
	keyindex.Entry
	offset int64
	// key is its hash in the contest's keys, and place in its places.
	key, place keyindex.Hash
	hasKey     bool
}

// unclaimed is the seq in the entry of a key that is open to claims, and has had none.
const unclaimed = math.MaxInt64

// claims yields the claims of the rows in batches, in the order of their seqs. A batch lasts until the next.
func (c *contest) claims(ctx context.Context, op schema.Op, seqs chunk.Seqs) iter.Seq2[[]claim, error] {
	return func(yield func([]claim, error) bool) {
		var batch []claim
		var entries []keyindex.Entry
		for rows, err := range c.read(ctx, op, seqs) {
			if err != nil {
				yield(nil, err)
				return
			}
			batch, entries = batch[:0], table.AppendEntries(entries[:0], rows, op, "")
			offsets := rows.System(schema.OffsetID).(*array.Int64)
			for i, e := range entries {
				row, failure := c.converter.Convert(rows, i, op)
				if op == schema.Upsert && failure == nil {
					e.Order, e.Ordered = c.converter.Order(row)
				}
				batch = append(batch, claim{
					Entry: e, offset: offsets.Value(i),
					key: c.keys.Hash(row.Key), place: c.places.hash(row.Key, e.Partition), hasKey: row.Key != nil,
				})
			}
			if !yield(batch, nil) {
				return
			}
		}
	}
}

func (c *contest) openKeys(ctx context.Context, live chunk.Seqs) error {
	for batch, err := range c.claims(ctx, schema.Upsert, live) {
		if err != nil {
			return err
		}
		for _, row := range batch {
			if row.hasKey {
				c.keys.Put(row.key, keyindex.Entry{Seq: unclaimed})
			}
		}
	}
	return nil
}

func (c *contest) run(ctx context.Context, upserts, deletes chunk.Seqs) error {
	nextDeletes, stop := iter.Pull2(c.claims(ctx, schema.Delete, deletes))
	defer stop()
	var waiting []claim
	claimDeletesBefore := func(seq uint64) error {
		for {
			for len(waiting) > 0 && waiting[0].Seq < seq {
				c.claim(waiting[0])
				waiting = waiting[1:]
			}
			if len(waiting) > 0 {
				return nil
			}
			batch, err, hasMore := nextDeletes()
			if err != nil || !hasMore {
				return err
			}
			waiting = batch
		}
	}
	for batch, err := range c.claims(ctx, schema.Upsert, upserts) {
		for i := 0; i < len(batch) && err == nil; i++ {
			err = claimDeletesBefore(batch[i].Seq)
			c.claim(batch[i])
		}
		if err != nil {
			return err
		}
	}
	return claimDeletesBefore(math.MaxUint64)
}

func (c *contest) claim(row claim) {
	if !row.hasKey {
		if !c.current[schema.Upsert].Contains(row.Seq) { // a live row without a key stays, and all else is only logged
			c.losers.add(row.Seq)
		}
		return
	}
	winner, isKnown := c.keys.Get(row.key)
	late := c.places.add(row)
	switch {
	case !isKnown && c.Plan.Resolution == correction.Reorder:
		c.losers.add(row.Seq)
	case !isKnown || winner.Seq == unclaimed:
		c.keys.Put(row.key, row.Entry)
	case late == inOrder && c.Options.Rule.Prefers(row.Entry, winner),
		late == afterUpserts && c.Options.Rule.PrefersEarlier(row.Entry, winner):
		c.keys.Put(row.key, row.Entry)
		c.losers.add(winner.Seq)
	default:
		c.losers.add(row.Seq)
	}
}
