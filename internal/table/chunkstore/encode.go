package chunkstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"weak"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// This file encodes a dropped chunk again, from the chunks that have its rows.

// maxEncoding is how many chunks all stores together encode again at once, which bounds the memory for it.
const maxEncoding = 2

// errEncodedDifferently can follow only a change of the encoder, such as a move to another kind of processor.
var errEncodedDifferently = fmt.Errorf("%w: it belongs only to earlier snapshots, "+
	"and this build cannot encode it as the build that wrote it did", ErrNoChunk)

// piece is some neighbouring rows of a dropped chunk, and an open chunk that has them.
type piece struct {
	seqs   chunk.Seqs
	source *chunk.Chunk
	file   disk.ReadFile
}

// encodeAgain makes the file of a dropped chunk, and opens it. On a full disk it keeps the bytes in memory.
func (f *file) encodeAgain(ctx context.Context) (disk.ReadFile, error) {
	if err := f.lock(ctx); err != nil {
		return nil, err
	}
	defer f.unlock()
	if opened := f.openIfVerified(); opened != nil {
		return opened, nil // another caller has encoded it meanwhile
	}
	if contents := f.inMemory.Value(); contents != nil {
		return openInMemory(contents), nil
	}
	// The sources are opened before the turn is taken, because one may have to be encoded again itself.
	pieces, closeSources, err := f.store.openPieces(ctx, f.chunk)
	defer closeSources()
	if err != nil {
		return nil, err
	}
	turns := f.store.config.Cache.encoding
	if !turns.Take(ctx) {
		return nil, ctx.Err()
	}
	defer turns.Release()

	encode := func(to io.Writer) error { return f.store.encodePieces(ctx, to, f.chunk, pieces) }
	if disk.HasSpare(f.store.config.Dir, f.chunk.Bytes) {
		opened, err := f.replace(encode)
		if !disk.IsFull(err) {
			return opened, err
		}
	}
	buffer := bytes.NewBuffer(make([]byte, 0, f.chunk.Bytes))
	if err := encode(buffer); err != nil {
		return nil, err
	}
	contents := bytes.NewReader(buffer.Bytes())
	f.inMemory = weak.Make(contents)
	return openInMemory(contents), nil
}

func openInMemory(contents *bytes.Reader) disk.ReadFile {
	return openSection{io.NewSectionReader(contents, 0, contents.Size()), io.NopCloser(nil)}
}

// openPieces divides a dropped chunk's rows among the chunks that have them, in order, and opens those.
// The caller must call closeSources, also after an error.
func (s *Store) openPieces(ctx context.Context, c *chunk.Chunk) (pieces []piece, closeSources func(), err error) {
	opened := map[uint64]disk.ReadFile{}
	closeSources = func() {
		for _, file := range opened {
			_ = file.Close()
		}
	}
	s.mu.RLock()
	sources := s.sourcesLocked(c)
	s.mu.RUnlock()

	for rest := c.Seqs; !rest.IsZero(); {
		next := longestPiece(rest, sources)
		if next.source == nil {
			return nil, closeSources, ErrNoChunk // its sources have expired, and so has the chunk
		}
		id := next.source.ID
		if opened[id] == nil {
			file, _, err := s.Open(ctx, id, Partial)
			if err != nil {
				return nil, closeSources, err
			}
			opened[id] = file
		}
		next.file = opened[id]
		pieces = append(pieces, next)
		rest = rest.AndNot(next.seqs)
	}
	return pieces, closeSources, nil
}

// longestPiece returns the most rows from the start of seqs that any one source
// has. It takes them from a damaged source only if no other has the first of them.
func longestPiece(seqs chunk.Seqs, sources []*file) (best piece) {
	isBestDamaged := true
	for _, f := range sources {
		if !f.chunk.Seqs.Contains(seqs.Min()) {
			continue
		}
		first := seqs
		if lacking := seqs.AndNot(f.chunk.Seqs); !lacking.IsZero() {
			first = seqs.UpTo(lacking.Min() - 1)
		}
		isDamaged := f.damage.Load() != nil
		if isBestDamaged && !isDamaged || isBestDamaged == isDamaged && first.Len() > best.seqs.Len() {
			best = piece{seqs: first, source: f.chunk}
			isBestDamaged = isDamaged
		}
	}
	return best
}

// encodePieces writes the chunk. It fails unless what it wrote matches the chunk's checksum.
func (s *Store) encodePieces(ctx context.Context, to io.Writer, c *chunk.Chunk, pieces []piece) error {
	var readErr error
	err := c.Encode(to, func(yield func(column.Rows, error) bool) {
		for _, p := range pieces {
			for rows, err := range p.source.Read(p.file, nil, p.seqs) {
				readErr = ctx.Err()
				if err != nil && readErr == nil {
					readErr = s.explainReadError(ctx, p.source.ID, err)
				}
				if !yield(rows, readErr) || readErr != nil {
					return
				}
			}
		}
	})
	if readErr == nil && errors.Is(err, chunk.ErrDamaged) {
		return errEncodedDifferently
	}
	return err
}
