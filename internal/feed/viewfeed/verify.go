package viewfeed

import (
	"context"
	"fmt"
	"strings"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/view/refresh"
)

// Verify checks the view's files, and compares its rows with a full run over the snapshots that they were made from.
func (f *Feed) Verify(ctx context.Context, _ bool) (status.Verdict, error) {
	stored := f.into.Reader().LeaseHead()
	defer stored.Release()
	s := stored.Snapshot
	verdict := status.Verdict{Table: f.into.Name(), Snapshot: s.ID}
	note := func(count int64, example string) {
		if count > 0 {
			verdict.Differences += count
			verdict.Examples = append(verdict.Examples, example)
		}
	}
	for _, p := range s.Lists[table.Live].Parts {
		verdict.Chunks++
		if err := stored.CheckChunk(ctx, p.ID); err != nil {
			note(1, err.Error())
			return verdict, ctx.Err()
		}
	}
	missing, surplus, err := f.compare(ctx, stored)
	if err != nil {
		return verdict, failure.Errorf(failure.Refused, "view %s cannot be compared with its query: %v",
			f.into.Name(), asFault(err))
	}
	verdict.Compared = s.Totals[table.Live].AliveRows()
	note(missing, fmt.Sprintf("the view lacks %d rows that its query gives", missing))
	note(surplus, fmt.Sprintf("the view has %d rows that its query does not give", surplus))
	return verdict, nil
}

func (f *Feed) compare(ctx context.Context, stored *table.Lease) (missing, surplus int64, err error) {
	l, err := f.views.layoutOf(ctx, f.definition)
	if err != nil {
		return 0, 0, err
	}
	inputs, progress := cut{}, stored.Snapshot.Progress
	defer inputs.release()
	if err := f.views.addSnapshots(ctx, inputs, l, progress.Inputs); err != nil {
		return 0, 0, err
	}
	request := l.request(inputs.headers())
	request.WithoutKey = strings.HasSuffix(progress.Plan, keylessSuffix)
	built, err := f.views.build(ctx, f.definition, request)
	if err != nil {
		return 0, 0, err
	}
	if !stored.Snapshot.Schema.Type().Equal(schema.StructOf(built.Columns...)) {
		return 0, 0, failure.New(failure.Refused, "it has yet to follow a change of its definition")
	}
	return refresh.Compare(ctx, f.views.SQL, built, inputs, stored)
}
