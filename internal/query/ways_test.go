//go:build cgo

package query

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/dialect"
	"github.com/frazil-io/frazil/internal/query/pgcatalog"
)

// field is a part of the random rows. Its values stand for the numbers from -5 to 14.
type field struct {
	sql  string
	kind cell.Kind
	// text returns a value as a parameter has it.
	text func(n int) string
}

func asInteger(n int) string { return fmt.Sprint(n) }
func asPrice(n int) string   { return fmt.Sprintf("%.2f", float64(n)*0.35) }
func asDay(n int) string     { return fmt.Sprintf("2026-03-%02d", n+6) }
func asMoment(n int) string  { return fmt.Sprintf("2026-03-%02d %02d:00:00", (n+5)/4+1, (n+5)%4*6) }

func asWord(n int) string {
	words := []string{"", "a", "A", "it's", "é", "a b", "7", "zz" + strings.Repeat("z", 2000), "zz" + strings.Repeat("z", 2001)}
	if n >= 0 && n < len(words) {
		return words[n]
	}
	return fmt.Sprint("w", n)
}

var fields = []field{
	{"shop", cell.Text, asWord}, {"id", cell.BigInt, asInteger}, {"small", cell.Integer, asInteger},
	{"customer", cell.BigInt, asInteger}, {"price", cell.Decimal, asPrice}, {"wide", cell.Decimal, asPrice},
	{"ratio", cell.Double, asPrice}, {"rough", cell.Real, asPrice}, {"day", cell.Date, asDay},
	{"local", cell.Timestamp, asMoment}, {"seen", cell.Timestamptz, asMoment}, {"word", cell.Text, asWord},
	{"paid", cell.Bool, func(n int) string { return fmt.Sprint(n%2 == 0) }}, {"late", cell.BigInt, asInteger},
	{"buyer.email", cell.Text, asWord}, {"(buyer).age", cell.BigInt, asInteger}, {"attrs['color']", cell.Text, asWord},
	{"(buyer->>'email')", cell.Text, asWord}, {"(attrs->>'color')", cell.Text, asWord}, {"(buyer->>'age')", cell.Text, asInteger},
	{"(payload->>'$.user.id')", cell.Text, asInteger}, {"(payload->'user'->>'id')", cell.Text, asInteger},
}

var (
	randomColumns = map[string]string{
		"small": "int", "price": "decimal(9,2)", "wide": "decimal(30,4)", "ratio": "double", "rough": "float", "day": "date",
		"local": "timestamp(micros)", "seen": "timestamptz(micros)", "attrs": "map<string,string>", "raw": "binary",
	}
	randomIndexes = []string{
		"customer", "small", "price", "ratio", "rough", "day", "seen", "word", "paid", "late", "buyer.email", "tags",
		"items.sku", "attrs.color", "payload.user.id",
	}
)

// shopper makes random rows and random queries of them.
type shopper struct {
	*rand.Rand
	params []Param
}

func pick[T any](s *shopper, from ...T) T { return from[s.IntN(len(from))] }

func (s *shopper) number() int { return s.IntN(20) - 5 }

func (s *shopper) record(hasLate bool) string {
	key := fmt.Sprintf(`{"shop":%q,"id":%d}`, pick(s, "a", "A", "w9", "w10", "w11", "w12", "w13", "w14"), s.IntN(40)-5)
	if s.IntN(8) == 0 {
		return key
	}
	row := map[string]any{
		"small": s.number(), "customer": s.number(), "price": asPrice(s.number()), "wide": asPrice(s.number()),
		"ratio": pick(s, asPrice(s.number()), asPrice(s.number()), "NaN", "-0.0"), "rough": asPrice(s.number()),
		"day": asDay(s.number()), "local": asMoment(s.number()), "seen": asMoment(s.number()) + "Z",
		"word": asWord(s.number()), "paid": s.IntN(2) == 0, "empty": map[string]any{}, "none": []any{},
		"raw":     base64.StdEncoding.EncodeToString([]byte{byte(s.number()), 0}),
		"buyer":   map[string]any{"email": pick[any](s, asWord(s.number()), asWord(s.number()), nil), "age": s.number()},
		"tags":    []any{s.number(), nil, s.number(), s.number()}[s.IntN(5):],
		"items":   []any{map[string]any{"sku": asWord(s.number()), "n": 1}, nil, map[string]any{"sku": "w9"}}[:s.IntN(4)],
		"attrs":   map[string]any{pick(s, "color", "color", "Color"): asWord(s.number()), "size": nil},
		"payload": fmt.Sprintf(pick(s, `{"user":{"id":%d}}`, `{"user":{"id":"%d"}}`, `{"user":[%d]}`), s.number()),
	}
	if hasLate {
		row["late"] = s.number()
	}
	for _, name := range []string{"small", "price", "ratio", "word", "paid", "buyer", "tags", "items", "attrs", "payload"} {
		if s.IntN(8) == 0 {
			delete(row, name)
		}
	}
	text, _ := json.Marshal(row)
	return key + " " + string(text)
}

// operand returns a value of the field, or now and then of another, in one of the ways that clients send them.
func (s *shopper) operand(f field) string {
	if s.IntN(25) == 0 {
		f = pick(s, fields...)
	}
	text, t := f.text(s.number()), pgcatalog.Scalar(f.kind)
	quoted := "'" + strings.ReplaceAll(text, "'", "''") + "'"
	isNumber := f.kind > cell.Bool && f.kind <= cell.Decimal
	switch s.IntN(12) {
	case 0:
		s.params = append(s.params, Param{Text: text})
	case 1, 2:
		s.params = append(s.params, Param{Type: t, Text: text})
	case 3:
		return quoted + "::" + t.Name
	case 4:
		return quoted
	case 5:
		if f.kind >= cell.Date {
			return t.Name + " " + quoted
		}
		return pick(s, "NULL", quoted, quoted, quoted)
	default:
		if isNumber || f.kind == cell.Bool {
			return text
		}
		return quoted
	}
	return fmt.Sprint("$", len(s.params))
}

func (s *shopper) condition() string {
	f, integer, word := pick(s, fields...), fields[1], fields[0]
	switch s.IntN(14) {
	case 0:
		return "shop = " + s.operand(word) + " AND id " + pick(s, "=", "=", "<", ">=") + " " + s.operand(integer)
	case 1:
		return f.sql + pick(s, " IN (", " IN (", " NOT IN (") + s.operand(f) + ", " + s.operand(f) + ")"
	case 2:
		return f.sql + " BETWEEN " + s.operand(f) + " AND " + s.operand(f)
	case 3:
		return pick(s, f.sql+" IS NULL", f.sql+" IS NOT NULL", "paid", "NOT paid", "paid IS true", "paid IS false", "small IS true", "tags IS NULL", "small % 2 = 0")
	case 4:
		return "(" + f.sql + " = " + s.operand(f) + " OR " + pick(s, f, f, word).sql + " = " + s.operand(f) + ")"
	case 5:
		form := pick(s, "list_contains(tags, @)", "@ = ANY(tags)", "@ IN tags", "(tags @> [@, 3])", "(tags && [@, 3])",
			"(tags @> ARRAY[@]::BIGINT[])", "(tags && ARRAY[@, 3]::INT[])")
		return strings.Replace(strings.Replace(strings.Replace(form, "@>", "%", 1), "@", s.operand(integer), 1), "%", "@>", 1)
	case 6:
		return "list_contains([item.sku FOR item IN items], " + s.operand(word) + ")"
	case 7:
		elements := []Param{{Type: pgcatalog.Scalar(f.kind), Text: f.text(s.number())}, {Null: true}}
		s.params = append(s.params, ListParam(elements))
		if s.IntN(3) == 0 {
			numbers := []Param{NumberParam(asInteger(s.number())), pick(s, Param{Null: true}, NumberParam("3"))}
			s.params[len(s.params)-1] = ListParam(numbers[:s.IntN(3)])
			return fmt.Sprintf("(tags %s $%d::BIGINT[])", pick(s, "@>", "&&"), len(s.params))
		}
		return fmt.Sprintf("%s = ANY($%d)", f.sql, len(s.params))
	case 8:
		return s.operand(f) + pick(s, " = ", " < ", " >= ") + f.sql
	default:
		return f.sql + pick(s, " = ", "=", " = ", " < ", " <= ", " > ", " >= ", " <> ") + s.operand(f)
	}
}

// query returns one whose rows come in a certain order.
func (s *shopper) query() Request {
	s.params = nil
	where := " WHERE " + s.condition()
	for s.IntN(3) == 0 {
		where += " AND " + s.condition()
	}
	columns := pick(s, "*", "t.*", "id, shop", "ID AS customer, t.word", "buyer, tags, items, attrs, raw, empty, none",
		"price, wide, ratio, rough, day, local, seen, late", "buyer.email, attrs['color'], _seq")
	order := fmt.Sprintf(" ORDER BY %s %s, _seq", pick(s, "1", "customer", "id", "seen", pick(s, fields...).sql),
		pick(s, "", "DESC", "NULLS FIRST", "DESC NULLS FIRST"))
	limit := pick(s, "", " LIMIT 3", " LIMIT 0", " LIMIT 5 OFFSET 2", " OFFSET 1", " LIMIT ALL OFFSET 1")
	var sql string
	switch s.IntN(12) {
	case 0:
		sql = "SELECT count(*), sum(price), sum(wide), max(word), min(buyer), max(seen) FROM live.t" + where
	case 1:
		sql = "SELECT DISTINCT " + columns + ", 1 + 1 FROM t" + where + " ORDER BY ALL"
	case 2:
		sql = "SELECT t._seq, o.n FROM (VALUES (1), (2), (3)) o(n) LEFT JOIN t ON t.small = o.n" + where + " ORDER BY ALL"
	case 3:
		sql = "SELECT " + columns + " FROM t" + order + " LIMIT 4"
	case 4:
		sql = "SELECT " + columns + " FROM t" + where + pick(s, "", " LIMIT 3")
		if strings.Contains(where, "ANY") || strings.Contains(where, "IN (") { // a join may change the order
			sql = "SELECT " + columns + " FROM t" + where + " ORDER BY _seq"
		}
	default:
		sql = "SELECT " + columns + " FROM t" + where + order + limit
	}
	r := request(sql, s.params...)
	r.Dialect = pick(s, dialect.DuckDB, dialect.DuckDB, dialect.Postgres)
	return r
}

// outcome is a query's whole result.
type outcome struct {
	columns       []cell.Column
	rows, notices []string
}

func (r *rig) outcome(request Request) (o outcome, err error) {
	rows, err := r.engine.Run(r.Context(), request)
	if err != nil {
		return o, err
	}
	defer rows.Close()
	o = outcome{columns: rows.Columns, notices: rows.Notices}
	for {
		row, err := rows.Next()
		if row == nil {
			return o, err
		}
		text := string(row.AppendJSON(nil, &cell.Type{Kind: cell.Struct, Fields: o.columns}))
		o.rows = append(o.rows, strings.ReplaceAll(text, ":-0,", ":0,")) // DuckDB's sort drops the sign of a zero
	}
}

// way returns the start of what EXPLAIN says.
func (r *rig) way(request Request) string {
	r.Helper()
	request.SQL = "EXPLAIN " + request.SQL
	rows, err := r.engine.Run(r.Context(), request)
	require.NoError(r, err, request.SQL)
	defer rows.Close()
	row, err := rows.Next()
	require.NoError(r, err)
	_, row = row.Cut()
	plan, _ := row.Cut()
	lines, _, _ := strings.Cut(string(plan), "\n┌")
	return strings.TrimSpace(lines)
}

func TestEveryWayGivesTheRowsAndTypesOfAScan(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			r, s := newRig(t, 0, Options{}), &shopper{Rand: rand.New(rand.NewPCG(seed, 20))}
			r.columns = randomColumns
			r.create("t", randomIndexes...)
			ways := map[string]int{}
			for round := range 5 {
				for range 2 {
					var records []string
					for range 80 {
						records = append(records, s.record(round > 1))
					}
					r.commit("t", records...)
				}
				if round%2 == 1 {
					r.maintain("t")
				}
				for range 40 {
					ways[compareWays(r, s.query())]++
				}
			}
			t.Log(ways)
			require.Greater(t, ways["small"], 25)
			require.Greater(t, ways["given rows"], 10)
		})
	}
}

// compareWays returns the way that a query with some rows took.
func compareWays(r *rig, q Request) string {
	about := fmt.Sprintf("%s with %v in %s", q.SQL, q.Params, q.Dialect)
	about = strings.ReplaceAll(about, strings.Repeat("z", 2000), "…")
	want, wantErr := r.outcome(scanning(q))
	got, err := r.outcome(q)
	// Whether a value fails to convert depends on which rows are tested, and so on the order of the conditions.
	if strings.Contains(fmt.Sprint(wantErr, err), "Conversion Error") && strings.Contains(q.SQL, " AND ") {
		return "failed"
	}
	if wantErr != nil {
		require.Error(r, err, "%s: a scan gives %v", about, wantErr)
		return "failed"
	}
	require.NoError(r, err, about)
	for i := range min(len(want.rows), len(got.rows)) {
		require.Equal(r, want.rows[i], got.rows[i], "row %d of %s", i, about)
	}
	require.Equal(r, len(want.rows), len(got.rows), about)
	require.Equal(r, want.columns, got.columns, about)
	require.Equal(r, want.notices, got.notices, about)
	if len(got.rows) == 0 {
		return "no rows"
	}
	switch way := r.way(q); {
	case strings.HasPrefix(way, withoutDuckDB):
		return "small"
	case strings.Contains(way, "selected by"):
		return "given rows"
	default:
		return "scan"
	}
}
