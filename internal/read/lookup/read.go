package lookup

import (
	"context"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/table"
)

// The size of rows is not known before they are read. So each time that a lookup
// has read this many more, it makes sure of the memory for the rest, and fails early without it.
const rowsPerEstimate = 32

// read gives each match its rows, and counts them in the request's loan.
func (s *Service) read(
	ctx context.Context, at table.Loaded, r Request, decoder *column.RowDecoder, matches []Match,
) error {
	total := 0
	for i := range matches {
		total += len(matches[i].seqs)
	}
	rows := make([]*Row, total)
	rest := rows
	for i := range matches {
		n := len(matches[i].seqs)
		matches[i].Rows, rest = rest[:n:n], rest[n:]
	}
	missing := s.cache.fillRows(at.Snapshot.Schema, matches, r.OnlyOwnColumns)
	var held int64
	room := r.maxBytes()
	for _, row := range rows {
		if row != nil {
			held += row.Bytes() // the cache may drop it while the answer is sent
			room -= len(row.Members)
		}
	}
	if err := r.Loan.Use(held); err != nil {
		return err
	}
	if room < 0 {
		return errTooMuch
	}
	if missing == 0 {
		return nil
	}
	return s.fetch(ctx, at, r, decoder, matches, missing, room)
}

// fetch reads the rows that the matches still lack, which may have up to room bytes of text.
func (s *Service) fetch(
	ctx context.Context, at table.Loaded, r Request, decoder *column.RowDecoder, matches []Match, missing, room int,
) error {
	seqs, targets := make([]uint64, 0, missing), make([]**Row, 0, missing)
	for _, m := range matches {
		for i, seq := range m.seqs {
			if m.Rows[i] == nil {
				seqs, targets = append(seqs, seq), append(targets, &m.Rows[i])
			}
		}
	}
	formatter := formatters.Get().(*rowFormatter)
	defer formatter.release()
	var fetched, held int64
	return at.Fetch(ctx, s.readers, seqs, func(i int, encoded column.EncodedRow) error {
		row := formatter.format(decoder, encoded, r.OnlyOwnColumns)
		room -= len(row.Members)
		if room < 0 {
			return errTooMuch
		}
		*targets[i] = row
		s.cache.offerRow(rowKey{decoder.Schema(), seqs[i]}, row)
		fetched++
		held += row.Bytes()
		if err := r.Loan.Use(row.Bytes()); err != nil || fetched%rowsPerEstimate != 0 {
			return err
		}
		return r.Loan.Expect(min(held/fetched*(int64(missing)-fetched), MaxBytes))
	})
}
