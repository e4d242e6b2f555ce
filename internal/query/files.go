package query

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/frazil-io/frazil/internal/query/worker"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunkstore"
)

// maxOpening is how many chunks are opened at once before a query starts. Each may be a request to the lake.
const maxOpening = 4

// files holds the chunks that a query may read, by the names that DuckDB knows them by.
type files map[string]file

type file struct {
	lease *table.Lease
	part  table.Part
}

func (f files) add(s *source, parts []table.Part) {
	for _, p := range parts {
		f[s.fileName(p)] = file{s.Lease, p}
	}
}

// handTo lets a worker read the files during a request: as links in its folder, or else by asking for them.
func (f files) handTo(ctx context.Context, w *worker.Worker, call *worker.Request, asLinks bool) error {
	if asLinks {
		return f.link(ctx, w)
	}
	call.FileSizes, call.LocalFiles = f.sizes(), f.local()
	w.Lend(ctx, f.open)
	return nil
}

func (f files) sizes() map[string]int64 {
	sizes := make(map[string]int64, len(f))
	for name, file := range f {
		sizes[name] = file.part.Bytes
	}
	return sizes
}

// local returns the files that are on disk and checked. A request for each would cost more than opening it does.
func (f files) local() map[string]chunkstore.LocalFile {
	local := make(map[string]chunkstore.LocalFile, len(f))
	for name, file := range f {
		if found, ok := file.lease.LocalFile(file.part.ID); ok {
			local[name] = found
		}
	}
	return local
}

// open is a worker.Opener.
func (f files) open(ctx context.Context, name string) (*chunkstore.RangeReader, error) {
	file, ok := f[name]
	if !ok {
		return nil, fmt.Errorf("the query was not given the file %q", name)
	}
	return file.lease.OpenRanges(ctx, file.part.ID)
}

// link puts every file in the worker's folder, for a worker that cannot ask for them.
func (f files) link(ctx context.Context, to *worker.Worker) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxOpening)
	for name, file := range f {
		group.Go(func() error { return file.lease.Link(ctx, file.part.ID, to.Path(name)) })
	}
	return group.Wait()
}
