package decode

import (
	"context"
	"errors"
	"iter"
	"sort"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/registry"
	"github.com/frazil-io/frazil/internal/schema"
)

// lookAhead reads the first of the records, to find which previous rows they need. The first record is known to
// need one.
func (c *call) lookAhead(ctx context.Context, from State, records []column.Record) (*previousRows, error) {
	p := &previousRows{rows: map[string]*previousRow{}, previousNeeds: previousNeeds{sources: map[string]bool{}}}
	r := c.newReader()
	decoding, lineage := from.Decoding, from.Schema.Lineage
	maxKeys := int(c.previousKeys.Load())
	for ; p.records < len(records) && len(p.keys) < maxKeys && p.keyBytes < c.memory.batch; p.records++ {
		next, err := r.first(ctx, &records[p.records], &decoding, lineage)
		for ; next != nil && !next.truncate; next, err = r.next(ctx, &decoding) {
			decoding, lineage = *next.decoding.DecodeSettings, next.lineage
			if !next.wantsPrevious() {
				continue
			}
			if p.records > 0 && c.options.ranksRows() && p.rows[string(next.key)] != nil {
				return p, nil // rowOf will end the batch before this record too.
			}
			p.want(next, c.placeholder)
		}
		if p.records == 0 && r.scratch.Exceeded() && c.memory.limit() < c.memory.most {
			// A batch has at least one record, and needs the keys of all its rows.
			if err := c.memory.raise(ctx, r.scratch.Used()); err != nil {
				return nil, err
			}
			return c.lookAhead(ctx, from, records)
		}
		if next != nil || err != nil && (registry.IsOutage(ctx, err) || r.scratch.Exceeded()) {
			p.records++
			break
		}
	}
	return p, nil
}

// loadPrevious reads the wanted rows from a table with the schema s. If they do not fit in memory, it reads those
// of fewer records.
func (c *call) loadPrevious(p *previousRows, s *schema.Schema, previous Previous) error {
	for tries := 0; ; tries++ {
		err := p.load(s, previous)
		if !errors.Is(err, column.ErrRowsTooLarge) || len(p.keys) == 1 {
			if asked := c.previousKeys.Load(); tries == 0 && len(p.keys) == int(asked) {
				c.previousKeys.Store(min(asked+asked/4+1, maxPreviousKeys))
			}
			return err
		}
		ofFirstRecord := sort.SearchInts(p.firstUses, 1)
		if ofFirstRecord >= len(p.keys) {
			err := p.load(s, previous.limitedTo(int(c.options.Memory.Size())/workPerBatchByte))
			p.tooLarge = errors.Is(err, column.ErrRowsTooLarge)
			if p.tooLarge {
				return nil
			}
			return err
		}
		fewer := max(len(p.keys)/2, ofFirstRecord)
		for _, key := range p.keys[fewer:] {
			delete(p.rows, string(key))
		}
		p.keys, p.records = p.keys[:fewer], p.firstUses[fewer]
		c.previousKeys.Store(int64(fewer))
	}
}

// limitedTo returns a Previous that asks for as few keys at a time as it must, and reads at most so many bytes.
func (previous Previous) limitedTo(maxBytes int) Previous {
	return func(keys [][]byte, sources []string) (all []column.Value, _ error) {
		bytes := 0
		for rows, err := range previous.inPieces(keys, sources, len(keys)) {
			if err != nil {
				return nil, err
			}
			for _, row := range rows {
				bytes += row.Bytes()
				all = append(all, row.Clone())
			}
			if bytes > maxBytes {
				return nil, column.ErrRowsTooLarge
			}
		}
		return all, nil
	}
}

// inPieces yields the rows of the keys in order, at most piece at a time, and fewer if so many are too large. It
// stops after an error.
func (previous Previous) inPieces(keys [][]byte, sources []string, piece int) iter.Seq2[[]column.Value, error] {
	return func(yield func([]column.Value, error) bool) {
		for len(keys) > 0 {
			rows, err := previous(keys[:min(piece, len(keys))], sources)
			if errors.Is(err, column.ErrRowsTooLarge) && piece > 1 {
				piece /= 2
				continue
			}
			if !yield(rows, err) || err != nil {
				return
			}
			keys = keys[len(rows):]
		}
	}
}
