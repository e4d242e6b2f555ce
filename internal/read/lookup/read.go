package lookup

import (
	"context"
	"slices"

	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// The size of rows is not known before they are read. So a lookup reads a few
// first, and then more at a time, up to about windowBytes.
const (
	firstWindowRows = 32
	windowGrowth    = 8
	windowBytes     = 4 << 20
)

// read gives each match its rows, and counts them in the request's loan.
func (s *Service) read(ctx context.Context, at table.Loaded, r Request, matches []Match) error {
	var (
		missing []uint64
		held    int64
	)
	for i := range matches {
		m := &matches[i]
		m.Rows = make([]*Row, len(m.seqs))
		for place, seq := range m.seqs {
			row := s.cache.get(rowKey(at, seq)).row
			if row == nil {
				missing = append(missing, seq)
				continue
			}
			m.Rows[place] = row
			held += row.Bytes() // the cache may drop it while the answer is sent
		}
	}
	if err := r.Loan.Use(held); err != nil {
		return err
	}
	size := Answer{Matches: matches}.TextBytes()
	fetched, err := s.fetch(ctx, at, r, missing, r.maxBytes()-size)
	if err != nil {
		return err
	}
	for _, m := range matches {
		for place, seq := range m.seqs {
			if m.Rows[place] == nil {
				m.Rows[place] = fetched[seq]
				size += len(m.Rows[place].Members)
			}
		}
	}
	if size > r.maxBytes() {
		return errTooMuch
	}
	return nil
}

// fetch reads the rows with the seqs, which may have up to room bytes of text.
func (s *Service) fetch(
	ctx context.Context, at table.Loaded, r Request, seqs []uint64, room int,
) (map[uint64]*Row, error) {
	if len(seqs) == 0 {
		return nil, nil
	}
	slices.Sort(seqs)
	seqs = slices.Compact(seqs)
	var (
		fetched = make(map[uint64]*Row, len(seqs))
		encoder = rowEncoder{schema: at.Snapshot.Schema, layout: at.Snapshot.Schema.Layout()}
		parts   = at.Snapshot.Lists[table.Live].Parts
		held    int64
	)
	limit := firstWindowRows
	for len(seqs) > 0 {
		window := seqs[:min(limit, len(seqs))]
		seqs = seqs[len(window):]
		for rows, err := range at.ReadWithin(ctx, s.readers, parts, chunk.SeqsOf(window), nil) {
			if err != nil {
				return nil, err
			}
			for i, seq := range rows.Seqs() {
				row := encoder.row(&rows, i)
				room -= len(row.Members)
				if room < 0 {
					return nil, errTooMuch
				}
				held += row.Bytes()
				fetched[uint64(seq)] = row
				s.cache.add(rowKey(at, uint64(seq)), cached{row: row})
				if err := r.Loan.Use(row.Bytes()); err != nil {
					return nil, err
				}
			}
		}
		rowBytes := max(held/int64(max(len(fetched), 1)), 1)
		if err := r.Loan.Expect(min(rowBytes*int64(len(seqs)), MaxBytes)); err != nil {
			return nil, err
		}
		limit = max(min(limit*windowGrowth, int(windowBytes/rowBytes)), 1)
	}
	return fetched, nil
}
