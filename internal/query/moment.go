package query

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/frazil-io/frazil/internal/query/pgcatalog"
	"github.com/frazil-io/frazil/internal/query/token"
	"github.com/frazil-io/frazil/internal/query/worker"
	"github.com/frazil-io/frazil/internal/table"
)

// moment is a namespace as it was in the past.
type moment struct {
	namespace table.Namespace
	at        table.Moment
}

var errMisplacedMoment = Errorf(Syntax,
	"write a past moment as [namespace.]table [alias] AT (TIMESTAMP => time) or AT (VERSION => snapshot)")

// cutMoments takes the AT clauses out, since DuckDB has none for SQL views, and moves
// each one's table to a schema that stands for its moment.
func cutMoments(ctx context.Context, w *worker.Worker, l token.List, r *Request) (map[string]moment, error) {
	moments := map[string]moment{}
	for i := range l {
		version := l.Has(i, "at", "(", "version", "=>")
		if !version && !l.Has(i, "at", "(", "timestamp", "=>") {
			continue
		}
		first, end := tableBefore(l, i), l.Match(i+1)
		if first < 0 || end < 0 {
			return nil, errMisplacedMoment
		}
		m := moment{namespace: r.Namespace}
		name := first
		ok := true
		for l.Has(name+1, ".") {
			name += 2
		}
		if name > first && !strings.EqualFold(l[name-2].Value(), pgcatalog.Database) {
			m.namespace, ok = table.ParseNamespace(strings.ToLower(l[name-2].Value()))
		}
		if !ok || name >= i {
			return nil, errMisplacedMoment
		}
		var err error
		if m.at, err = evaluateMoment(ctx, w, l[i+4:end], version, r); err != nil {
			return nil, err
		}
		schema := fmt.Sprintf("%s at %d %d", m.namespace, m.at.ID, m.at.Millis)
		moments[schema] = m
		l.Blank(first, name+1, " "+token.QuoteName(schema)+"."+l[name].Text)
		l.Blank(i, end+1, "")
	}
	return moments, nil
}

// tableBefore returns where the table before a token starts, or -1.
func tableBefore(l token.List, after int) int {
	for i := after - 1; i >= 0; i-- {
		switch text := strings.ToLower(l[i].Text); {
		case text == ")":
			i = l.Match(i) // the names of its columns
		case slices.Contains([]string{"from", "join", ",", "("}, text):
			return i + 1
		}
	}
	return -1
}

func evaluateMoment(
	ctx context.Context, w *worker.Worker, expression token.List, version bool, r *Request,
) (table.Moment, error) {
	before, after := "SELECT epoch_us((", ")::TIMESTAMPTZ) // 1000"
	if version {
		before, after = "SELECT (", ")::BIGINT"
	}
	var p parsed
	selection := slices.Concat(token.List{{Text: before}}, expression, token.List{{Text: after}})
	if _, err := p.check(ctx, w, selection, r); err != nil {
		return table.Moment{}, err
	}
	if len(p.tables) > 0 {
		return table.Moment{}, Errorf(Unsupported, "an AT clause cannot read a table: give a time or a snapshot's id")
	}
	row, _, err := firstRow(ctx, w, p.with(r.Params))
	if err != nil {
		return table.Moment{}, err
	}
	switch value, _ := row.Cut(); {
	case value == nil && r.describing:
		return table.Moment{}, nil
	case value == nil || value.Int() <= 0:
		return table.Moment{}, fmt.Errorf("the AT clause names %w", table.ErrNoSnapshot)
	case version:
		return table.Moment{ID: uint64(value.Int())}, nil
	case value.Int() >= time.Now().UnixMilli():
		return table.Moment{}, nil
	default:
		return table.Moment{Millis: value.Int()}, nil
	}
}
