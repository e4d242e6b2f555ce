package table

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table/valueindex"
)

// ErrPageOutdated means that a page's token is not of the index as it is now.
var ErrPageOutdated = failure.New(failure.Gone, "after is from another index, or from before the table "+
	"was rebuilt or rewritten: start again from the first page")

var errNotAToken = failure.New(failure.Invalid, "after must be the value of next in the answer before")

// IndexPage is some of the rows that a query selects.
type IndexPage struct {
	Seqs []uint64
	// Next is the token of the next page, or "" if no more rows match.
	Next string
}

// candidate is an entry that a search has found.
type candidate struct {
	valueindex.Position
	isSelected bool
}

// PageIndexed is FindIndexed for a reader that wants exactly the rows that match, in pages of the query's limit,
// which must be set. It reads each row that the index cannot vouch for, as valueindex.Checker describes.
//
// after is empty, or the Next of an earlier page of the same query, which may be from any snapshot. A row that
// is live in all of those snapshots is on exactly one of the pages.
func (l *Lease) PageIndexed(
	ctx context.Context, readers memory.Readers, q IndexQuery, after string,
) (IndexPage, error) {
	entry, search, err := l.prepareSearch(&q)
	if err != nil {
		return IndexPage{}, err
	}
	defer search.Release()
	from, err := decodePageToken(after, entry.identity)
	if err != nil {
		return IndexPage{}, err
	}
	pager := indexPager{lease: l, readers: readers, entry: entry, search: search, query: &q}
	var (
		page IndexPage
		last valueindex.Position
	)
	// One more row than the limit shows that there is another page.
	for wanted := q.Limit + 1; ; wanted = max(q.Limit+1-len(page.Seqs), candidatesPerRetry) {
		candidates, err := pager.findCandidates(ctx, from, wanted)
		if err == nil {
			err = pager.checkCandidates(ctx, candidates)
		}
		if err != nil {
			return IndexPage{}, err
		}
		for _, c := range candidates {
			if c.isSelected && len(page.Seqs) == q.Limit {
				page.Next = encodePageToken(last, entry.identity)
				return page, nil
			}
			if c.isSelected {
				page.Seqs, last = append(page.Seqs, c.Seq), c.Position
			}
		}
		if len(candidates) < wanted {
			return page, nil
		}
		if err := context.Cause(ctx); err != nil {
			return IndexPage{}, err
		}
		from = &candidates[len(candidates)-1].Position
	}
}

// candidatesPerRetry is the fewest entries that are read at a time, once some have turned out not to match.
const candidatesPerRetry = 256

// indexPager finds the rows of one page.
type indexPager struct {
	lease   *Lease
	readers memory.Readers
	entry   *catalogEntry
	search  *valueindex.Search
	query   *IndexQuery
	// seen has the rows that have been candidates, if the search can find a row under several values. Only the first
	// of a row's entries can be selected, so no row is read twice, however long its lists are.
	seen roaring64.Bitmap
}

// findCandidates returns up to so many entries after a position. It selects those that need no check.
func (p *indexPager) findCandidates(
	ctx context.Context, after *valueindex.Position, wanted int,
) (found []candidate, err error) {
	mayRepeatRows := p.search.MayRepeatRows()
	err = p.lease.runSearch(ctx, p.entry, p.search, after, func(value []byte, seqs []uint64) bool {
		value = bytes.Clone(value)
		isCertain := valueindex.IsCertain(value) && !mayRepeatRows
		for _, seq := range seqs {
			if len(found) < wanted && (!mayRepeatRows || p.seen.CheckedAdd(seq)) {
				found = append(found, candidate{valueindex.Position{Value: value, Seq: seq}, isCertain})
			}
		}
		return len(found) < wanted
	})
	return found, err
}

// checkCandidates reads the rows of the candidates that are not selected yet, and selects those that match.
func (p *indexPager) checkCandidates(ctx context.Context, candidates []candidate) error {
	var (
		seqs      []uint64
		unchecked []*candidate
	)
	for i := range candidates {
		if c := &candidates[i]; !c.isSelected {
			seqs, unchecked = append(seqs, c.Seq), append(unchecked, c)
		}
	}
	if seqs == nil {
		return nil
	}
	checker, err := valueindex.NewChecker(&p.entry.Definition, p.query.forSearch())
	if err != nil {
		return err
	}
	defer checker.Release()
	decoder, pick := column.NewRowDecoder(p.lease.Snapshot.Schema), p.entry.Pick()
	return p.lease.Fetch(ctx, p.readers, seqs, func(at int, encoded column.EncodedRow) error {
		rows, fits := decoder.Columns([]column.EncodedRow{encoded}, pick)
		if !fits {
			return fmt.Errorf("row %d of table %s does not fit the table's columns", seqs[at], p.lease.Name())
		}
		checker.StartBatch(rows)
		unchecked[at].isSelected = checker.Selects(p.search, 0, unchecked[at].Value)
		return nil
	})
}

// A token has the identity of the index, and then the seq and the value of the last entry of its page.
// So it stays good through commits, compaction, restarts and moves to another node.
const tokenHeadBytes = 16

func encodePageToken(last valueindex.Position, identity uint64) string {
	head := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, identity), last.Seq)
	return base64.RawURLEncoding.EncodeToString(append(head, last.Value...))
}

func decodePageToken(token string, identity uint64) (*valueindex.Position, error) {
	if token == "" {
		return nil, nil
	}
	raw, err := base64.RawURLEncoding.DecodeString(token)
	switch {
	case err != nil || len(raw) < tokenHeadBytes:
		return nil, errNotAToken
	case binary.BigEndian.Uint64(raw) != identity:
		return nil, ErrPageOutdated
	default:
		return &valueindex.Position{Seq: binary.BigEndian.Uint64(raw[8:]), Value: raw[tokenHeadBytes:]}, nil
	}
}
