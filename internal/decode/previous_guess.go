package decode

import (
	"context"
	"maps"
	"sync/atomic"

	"github.com/frazil-io/frazil/internal/column"
)

// Finding out which previous rows some records need takes a whole reading of each, before the one that builds the
// batch. Where most records have needed one, a decoder guesses instead: it reads only the records' keys, and loads the
// columns that earlier batches needed. A record that needs anything else ends the batch, so a wrong guess costs
// time, and never changes a result.
const (
	// minGuessRecords is the fewest records that are worth a guess, or that say anything about the next ones.
	minGuessRecords = 16
	// batchesAfterWrongGuess is how many batches are read in full before the next guess.
	batchesAfterWrongGuess = 16
)

// previousGuess is what a decoder has learned from its earlier batches. It is safe for concurrent use.
type previousGuess struct {
	// needs is nil unless most of the records of the last batch needed a previous row.
	needs atomic.Pointer[previousNeeds]
	// pause counts the batches that are still to be read in full.
	pause atomic.Int64
}

// next returns what to load for each of so many records, or nil if there is to be no guess.
func (g *previousGuess) next(records int) *previousNeeds {
	if records < minGuessRecords || g.pause.Load() > 0 {
		return nil
	}
	return g.needs.Load()
}

// learn notes how a pass has used the rows that were loaded for it.
func (g *previousGuess) learn(l *previousLookup) {
	rows, records := l.loaded, l.batch.consumed
	switch {
	case l.guessedWrong:
		g.pause.Store(batchesAfterWrongGuess)
	case records < minGuessRecords:
	case 2*l.served < records:
		g.needs.Store(nil)
	case !rows.guessed:
		needs := rows.previousNeeds
		if earlier := g.needs.Load(); earlier != nil {
			needs.sources = maps.Clone(needs.sources)
			maps.Copy(needs.sources, earlier.sources)
			needs.whole = needs.whole || earlier.whole
			needs.existence = needs.existence || earlier.existence
		}
		g.needs.Store(&needs)
		g.pause.Store(max(g.pause.Load()-1, 0))
	}
}

// lookAheadAtKeys is lookAhead on the guess that each record is one change to its own key, with the needs.
func (c *call) lookAheadAtKeys(
	ctx context.Context, from State, records []column.Record, needs *previousNeeds,
) *previousRows {
	maxKeys := min(int(c.previousKeys.Load()), len(records))
	p := &previousRows{previousNeeds: *needs, guessed: true, rows: make(map[string]*previousRow, maxKeys)}
	p.keys, p.firstUses = make([][]byte, 0, maxKeys), make([]int, 0, maxKeys)
	r := c.newReader()
	for ; p.records < len(records) && len(p.keys) < maxKeys && p.keyBytes < c.memory.batch; p.records++ {
		key, ok := r.keyOf(ctx, &records[p.records], &from)
		if !ok || c.options.ranksRows() && p.rows[string(key)] != nil {
			break
		}
		if key != nil {
			p.wantKey(key)
		}
	}
	return p
}

// keyOf reads only a record's key, which may be nil. It reports false if the record must be read in the usual way.
func (r *reader) keyOf(ctx context.Context, rec *column.Record, state *State) (key []byte, ok bool) {
	r.startChange(&state.Decoding, state.Schema.Lineage)
	r.record.Record = rec
	r.scratch.Bytes = r.scratch.Bytes[:0]
	r.scratch.Reset()
	if r.scratch.Hold(textBytes*keyCopies*len(rec.Key)) != nil {
		return nil, false
	}
	c, err := r.finishChange(true, r.keys.read(ctx, rec))
	if err != nil {
		return nil, false
	}
	return c.key, true
}
