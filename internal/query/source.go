package query

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/frazil-io/frazil/internal/query/filter"
	"github.com/frazil-io/frazil/internal/query/worker"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// source is a namespace of one leased snapshot.
type source struct {
	*namedTable
	*table.Loaded
}

// fileName returns a name that no other bytes ever have, because DuckDB caches footers by name.
func (s *source) fileName(p table.Part) string {
	return fmt.Sprintf("%s/%s-%x-%x.parquet", worker.Files, s.UUID(), p.ID, p.Checksum)
}

func (s *source) layout() []schema.Field { return s.namespace.Schema(s.Snapshot.Schema).Layout() }

func (s *source) parts() []table.Part { return s.Snapshot.Lists[s.namespace].Parts }

// tests returns, for each use, what a row must pass to be read there.
func (s *source) tests(relations map[string]bool, constants filter.Constants) (all [][]filter.Test) {
	layout := s.layout()
	for _, u := range s.uses {
		all = append(all, filter.Tests(u.filter, u.scope(relations), layout, constants))
	}
	return all
}

// prune returns the parts that may have a row which passes all the tests of any use.
func (s *source) prune(ctx context.Context, uses [][]filter.Test) ([]table.Part, error) {
	kept := make([]table.Part, len(s.parts()))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxOpening)
	for i, p := range s.parts() {
		open := slices.DeleteFunc(slices.Clone(uses), func(tests []filter.Test) bool {
			return slices.ContainsFunc(tests, func(t filter.Test) bool { return !t.Allows(p.Chunk) })
		})
		switch {
		case len(open) == 0 || p.SupersededRows() == p.Rows:
		case !haveFilters(p.Chunk, open) || !s.ReadsInPart(p.ID):
			kept[i] = p // DuckDB asks the filters itself, if it comes to the chunk
		default:
			group.Go(func() error {
				may, err := s.mayServe(ctx, p, open)
				if may {
					kept[i] = p
				}
				return err
			})
		}
	}
	err := group.Wait()
	return slices.DeleteFunc(kept, func(p table.Part) bool { return p.Chunk == nil }), err
}

// mayServe asks a part's bloom filters whether it may have a row for any of the uses.
func (s *source) mayServe(ctx context.Context, p table.Part, uses [][]filter.Test) (bool, error) {
	reader, err := s.OpenRanges(ctx, p.ID)
	if err != nil {
		return false, err
	}
	defer reader.Close()
	for _, tests := range uses {
		if may, err := filter.MayPass(p.Chunk, reader, tests); may || err != nil {
			return may, err
		}
	}
	return false, nil
}

// haveFilters reports whether each of the uses has a test that one of the chunk's bloom filters can answer.
func haveFilters(c *chunk.Chunk, uses [][]filter.Test) bool {
	hasFilter := func(t filter.Test) bool { return t.HasBloomFilter(c) }
	return !slices.ContainsFunc(uses, func(tests []filter.Test) bool { return !slices.ContainsFunc(tests, hasFilter) })
}
