package api

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/dialect"
	"github.com/frazil-io/frazil/internal/query/pgcatalog"
	"github.com/frazil-io/frazil/internal/query/worker"
	"github.com/frazil-io/frazil/internal/serve/gate"
)

// RegisterSQL adds the route of queries.
func RegisterSQL(g *gate.Gate, engine *query.Engine) {
	g.Handle("POST /api/v1/sql", Protocol, func(w http.ResponseWriter, r *http.Request, caller auth.Caller) error {
		var rows *query.Rows
		body, err := ReadBody[Query](r)
		var request query.Request
		if err == nil {
			request, err = requestOf(body)
			request.Caller, request.From = caller, r.RemoteAddr
		}
		answer := NewStream(w, "application/json")
		if err == nil {
			rows, err = engine.Run(withProgress(r.Context(), w, r), request)
		}
		switch {
		case err == nil:
			defer rows.Close()
			sendRows(answer, rows, body.MaxRows)
		case errors.Is(err, failure.Forbidden), errors.Is(err, worker.ErrCrowded):
			return err // the gate writes these to the audit log as refusals
		default:
			Fail(w, err)
		}
		return nil
	})
}

func requestOf(body Query) (r query.Request, err error) {
	if body.MaxRows < 0 {
		return r, failure.New(failure.Invalid, "max_rows must not be negative")
	}
	if body.MaxStalenessMillis < 0 || body.MaxStalenessMillis > query.LongestStaleness.Milliseconds() {
		return r, failure.Errorf(failure.Invalid,
			"max_staleness_ms must be from 0 to %d", query.LongestStaleness.Milliseconds())
	}
	r.SQL = cmp.Or(body.SQL, body.Query)
	for _, value := range body.Params {
		r.Params = append(r.Params, paramOf(value))
	}
	r.MaxStaleness = time.Duration(body.MaxStalenessMillis) * time.Millisecond
	r.NoResultCache = body.ResultCache != nil && !*body.ResultCache
	r.Dialect, err = dialect.Parse(body.Dialect)
	return r, err
}

// paramOf leaves the type of a string to the query, as for a literal.
// A list within a list stays JSON, since each level would escape the last.
func paramOf(value json.RawMessage) query.Param {
	p := query.Param{Text: string(value)}
	switch value[0] {
	case 'n':
		p.Null = true
	case '"':
		_ = json.Unmarshal(value, &p.Text) // the body has been decoded
	case 't', 'f':
		p.Type = pgcatalog.Scalar(cell.Bool)
	case '{':
		p.Type = pgcatalog.Scalar(cell.JSON)
	case '[':
		var elements []json.RawMessage
		_ = json.Unmarshal(value, &elements)
		params := make([]query.Param, len(elements))
		for i, element := range elements {
			params[i] = query.Param{Type: pgcatalog.Scalar(cell.JSON), Text: string(element)}
			if element[0] != '[' {
				params[i] = paramOf(element)
			}
		}
		return query.ListParam(params)
	default:
		p.Type = pgcatalog.Scalar(cell.BigInt)
		if !isInteger(p.Text) {
			return query.NumberParam(p.Text)
		}
	}
	return p
}

func isInteger(text string) bool {
	_, err := strconv.ParseInt(text, 10, 64)
	return err == nil
}

func sendRows(to *Stream, rows *query.Rows, maxRows int64) {
	const writeBytes = 32 << 10
	columns := make([]Column, len(rows.Columns))
	for i, c := range rows.Columns {
		columns[i] = Column{Name: c.Name, Type: c.Type.Name}
	}
	head, _ := json.Marshal(columns)
	out := append(append([]byte(`{"columns":`), head...), `,"rows":[`...)
	flush := func() bool {
		err := to.Send(out)
		out = out[:0]
		return err == nil
	}

	ending := Ending{Stale: rows.Stale, Incomplete: rows.Incomplete, Notices: rows.Notices}
	for n := int64(0); ; n++ {
		row, err := rows.Next()
		if err != nil {
			ending.Error = err.Error()
		}
		ending.Truncated = row != nil && maxRows > 0 && n == maxRows
		if row == nil || ending.Truncated {
			break
		}
		if n > 0 {
			out = append(out, ',')
		}
		out = append(out, '[')
		for i, value := range row.Parts() {
			out = append(value.AppendJSON(out, &rows.Columns[i].Type), ',')
		}
		out[len(out)-1] = ']'
		if len(out) >= writeBytes && !flush() {
			return
		}
	}
	tail, _ := json.Marshal(ending)
	out = append(out, ']')
	if len(tail) > len("{}") {
		out = append(out, ',')
	}
	out = append(append(out, tail[1:]...), '\n')
	flush()
}
