package changes

import (
	"context"
	"time"

	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// Each window opens its chunk again, and decodes a page of every column. So
// a stream with many rows to send keeps the chunk open for a turn of several runs.
// There is memory for only a few turns at once, and streams queue for them.
const (
	runsPerTurn = 16
	maxTurnRows = runsPerTurn * maxWindowRows
	// turnWaitTime bounds the wait for a turn. A longer one means that slow clients
	// have the turns. Windows serve more clients at once, so the stream stops queueing.
	turnWaitTime = 2 * time.Second
)

// sendInTurns sends the rows of large chunks for as long as it gets turns. It returns the seqs that are left.
func (s *stream) sendInTurns(ctx context.Context, come side, p pairing) (rest chunk.Seqs, err error) {
	rest = come.seqs
	if rest.Len() <= maxWindowRows || s.mostWindowBytes() < maxWindowBytes {
		return rest, nil
	}
	for _, part := range come.parts {
		seqs := come.seqs.And(part.Seqs)
		if seqs.Len() <= maxWindowRows {
			continue
		}
		var sent uint64 // no row has the seq 0
		for sent < seqs.Max() {
			turn := side{come.lease, come.shape, []table.Part{part}, chunk.SeqsOf(seqs.From(sent+1, maxTurnRows))}
			lastSent, err := s.sendTurn(ctx, turn, p)
			if err != nil {
				return rest, err
			}
			if lastSent == 0 {
				break
			}
			sent = lastSent
		}
		rest = rest.AndNot(seqs.UpTo(sent))
	}
	return rest, nil
}

// sendTurn sends the first rows of a side of one chunk. It returns the seq up to
// which it has sent them, or zero if there was no memory for any.
func (s *stream) sendTurn(ctx context.Context, come side, p pairing) (lastSent uint64, err error) {
	pick := come.shape.reads(true)
	readerBytes := come.parts[0].ReaderBytes(come.seqs.Len(), pick)
	if readerBytes > s.shares.Streams.Size()/2 { // about 500 columns, at the default memory_limit
		return 0, nil
	}
	defer s.loan.Release()
	if !s.loan.Queue(ctx, readerBytes+maxWindowBytes, s.turnWait) {
		s.turnWait = 0
		return 0, nil
	}
	runs := 0
	for rows, err := range come.lease.Read(ctx, come.parts, come.seqs, pick) {
		if err != nil {
			return 0, err
		}
		if s.loan.Expect(readerBytes+sendingBytes(rows)) != nil {
			break
		}
		if refs := come.shape.passing(&rows); len(refs) > 0 {
			if err := s.send(come.shape.batch(p.arrived(refs))); err != nil {
				return 0, err
			}
		}
		lastSent = uint64(rows.Seqs()[rows.Len-1])
		runs++
		if runs == runsPerTurn {
			break
		}
	}
	return lastSent, nil
}
