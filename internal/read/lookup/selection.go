package lookup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/table"
)

// DefaultLimit is how many rows a page has if the request does not say.
const DefaultLimit = 1000

// maxPathBytes bounds the work of resolving a path, which may try each of its dots against all that follow.
const maxPathBytes = 1024

// Selection asks for a page of the rows that have some values at an indexed path.
// Values are text, as their column shows them.
type Selection struct {
	Path string
	// Equal lists the values. If it is nil, they are those between the bounds.
	Equal        [][]byte
	Lower, Upper *Bound
	Descending   bool
	// Limit is the most rows to give, or zero for DefaultLimit. A page has fewer if they would exceed MaxBytes.
	Limit int
	// After is empty, or the Next of the page before.
	After string
}

// Bound is one end of a range of values.
type Bound struct {
	Value  []byte
	IsOpen bool
}

func (sel *Selection) isPaged() bool { return sel.Limit != 0 || sel.After != "" }

func (sel *Selection) check() error {
	switch {
	case sel.Limit < 0 || sel.Limit > MaxRows:
		return failure.Errorf(failure.Invalid, "limit must be a whole number from 1 to %d", MaxRows)
	case len(sel.Path) > maxPathBytes:
		return failure.Errorf(failure.Invalid, "the path of a lookup has at most %d bytes", maxPathBytes)
	case len(sel.Equal) > MaxRows:
		return failure.Errorf(failure.Invalid, "a lookup takes at most %d values", MaxRows)
	default:
		return nil
	}
}

// selectRows answers a request's selection from a snapshot. While the index is
// being built, it waits for up to indexWait, and then uses a later snapshot.
func (s *Service) selectRows(ctx context.Context, r Request, at table.Loaded) (Answer, error) {
	if err := r.Selection.check(); err != nil {
		return Answer{}, err
	}
	const pause = 20 * time.Millisecond
	giveUpAt := time.Now().Add(indexWait)
	answer, err := s.selectAt(ctx, r, at)
	for errors.Is(err, table.ErrNoIndex) && time.Now().Before(giveUpAt) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return Answer{}, context.Cause(ctx)
		}
		if at, err = s.tables.Recent(ctx, r.Table); err == nil { // no later snapshot is less fresh
			answer, err = s.selectAt(ctx, r, at)
			at.Release()
		}
	}
	if errors.Is(err, table.ErrNoIndex) {
		return Answer{}, fmt.Errorf("look up %.80q in table %s: %w", r.Selection.Path, r.Table, err)
	}
	return answer, err
}

func (s *Service) selectAt(ctx context.Context, r Request, at table.Loaded) (Answer, error) {
	t, err := at.Table()
	if err != nil {
		return Answer{}, err
	}
	index, err := findIndex(at, t.Options(), r.Selection.Path)
	if err != nil {
		return Answer{}, err
	}
	decoder, usedBefore := s.keyLayout(at.Snapshot, t.Options()).decoder, r.Loan.Used()
	limit := cmp.Or(r.Selection.Limit, DefaultLimit)
	for {
		page, err := s.findPage(ctx, r, at, index, limit)
		if err != nil {
			return Answer{}, err
		}
		matches := []Match{{Prefix: true, seqs: page.Seqs}}
		err = s.read(ctx, at, r, decoder, matches)
		if err == nil {
			answer := newAnswer(at, matches)
			answer.IsPage, answer.Next = true, page.Next
			return answer, nil
		}
		if !errors.Is(err, errTooMuch) || len(page.Seqs) <= 1 {
			return Answer{}, err
		}
		// Rows are not read in the page's order, so the page cannot end at the one that did not fit.
		r.Loan.Forget(r.Loan.Used() - usedBefore)
		limit = (len(page.Seqs) + 3) / 4
	}
}

// findPage finds a page of at most limit rows. The index is nil if no record has had the selected path.
func (s *Service) findPage(
	ctx context.Context, r Request, at table.Loaded, index *table.IndexInfo, limit int,
) (table.IndexPage, error) {
	sel := r.Selection
	switch {
	case index == nil && sel.After != "":
		return table.IndexPage{}, table.ErrPageOutdated
	case index == nil:
		return table.IndexPage{}, nil
	}
	query := table.IndexQuery{Index: index.Name, Descending: sel.Descending, Limit: limit}
	// These are about the memory of a value's range, and of an entry that is found.
	const rangeBytes, entryBytes = 512, 24
	searchingBytes := int64(rangeBytes*len(sel.Equal) + entryBytes*query.Limit)
	if err := r.Loan.Use(searchingBytes); err != nil {
		return table.IndexPage{}, err
	}
	defer r.Loan.Forget(searchingBytes)

	var err error
	if query.Ranges, err = sel.ranges(index.Paths[0]); err != nil {
		return table.IndexPage{}, err
	}
	return at.PageIndexed(ctx, s.readers, query, sel.After)
}

func (sel *Selection) ranges(path table.IndexPath) (ranges []table.IndexRange, err error) {
	parse := func(text []byte) column.Node {
		n, ok := column.Parse(string(text), path.Type)
		if !ok {
			err = failure.Errorf(failure.Invalid, "a value of %s must be of type %s", path.Name, path.Type)
		}
		return n
	}
	if sel.Equal == nil {
		var between table.IndexRange
		if sel.Lower != nil {
			between.Lower, between.LowerIsOpen = parse(sel.Lower.Value), sel.Lower.IsOpen
		}
		if sel.Upper != nil {
			between.Upper, between.UpperIsOpen = parse(sel.Upper.Value), sel.Upper.IsOpen
		}
		ranges = append(ranges, between)
	}
	for _, text := range sel.Equal {
		ranges = append(ranges, table.IndexRange{Equal: []column.Node{parse(text)}})
	}
	return ranges, err
}

// prefersSelection reports whether a request that has both keys and a selection is for the selection, though its keys
// can be read. A table that has no columns yet accepts any key, so only the settings can tell.
func prefersSelection(at table.Loaded, options *table.Options, sel *Selection) bool {
	namesIt := func(name string) bool { return isSameName(name, sel.Path) }
	isOfKey := slices.ContainsFunc(options.Key, namesIt) || slices.ContainsFunc(options.Prefix, namesIt)
	return len(at.Snapshot.Schema.Fields) == 0 &&
		(isOfKey && sel.isPaged() || !isOfKey && slices.ContainsFunc(options.Index, namesIt))
}
