//go:build cgo

package test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/system/porttest"
)

// sqlClient is a session on the PostgreSQL port.
type sqlClient struct {
	*pgx.Conn
	t *testing.T
}

func connectSQL(t *testing.T, address, user string) sqlClient {
	conn, err := pgx.Connect(t.Context(), "postgres://"+user+":s3cret@"+address+"/frazil?sslmode=disable")
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(t.Context()) })
	return sqlClient{conn, t}
}

// row returns the first row of a query, with spaces between its values.
func (c sqlClient) row(text string, args ...any) string {
	c.t.Helper()
	rows, _ := c.Query(c.t.Context(), text, args...)
	values, err := pgx.CollectOneRow(rows, pgx.CollectableRow.Values)
	require.NoError(c.t, err, text)
	return strings.TrimSuffix(fmt.Sprintln(values...), "\n")
}

func (c sqlClient) run(text string) {
	c.t.Helper()
	_, err := c.Exec(c.t.Context(), text)
	require.NoError(c.t, err, text)
}

// refusal returns the SQLSTATE and the message of a statement that must fail.
func (c sqlClient) refusal(text string) string {
	c.t.Helper()
	_, err := c.Exec(c.t.Context(), text)
	var refusal *pgconn.PgError
	require.ErrorAs(c.t, err, &refusal, text)
	return refusal.Code + " " + refusal.Message
}

func TestPostgresClients(t *testing.T) {
	t.Parallel()
	address := porttest.Reserve(t)
	// With more threads, DuckDB now and then reports an error after the first rows only as an interruption.
	g := newGateway(t, twoTopics(t), `auth: {clients: [{id: ana, secret: s3cret, read: [t]}, {id: bo, secret: s3cret, read: ["*"]}]}`,
		"--sql-listen", address, "--sql-threads", "1", "--sql-max-queries", "1")

	t.Run("copy", func(t *testing.T) { testCopy(t, connectSQL(t, address, "ana"), g.path("planted")) })
	t.Run("copy in the extended protocol", func(t *testing.T) { testExtendedCopy(t, connectSQL(t, address, "ana")) })
	t.Run("settings", func(t *testing.T) { testSessionSettings(t, connectSQL(t, address, "ana")) })
	t.Run("the text of settings", func(t *testing.T) { testSettingText(t, address) })
	t.Run("notices", func(t *testing.T) { testNotices(t, address) })
	t.Run("bounds", func(t *testing.T) { testSessionBounds(t, connectSQL(t, address, "ana")) })
	t.Run("after an error", func(t *testing.T) { testAfterError(t, connectSQL(t, address, "ana")) })
	t.Run("catalog", func(t *testing.T) { testCatalog(t, connectSQL(t, address, "ana"), connectSQL(t, address, "bo")) })
	t.Run("arrays", func(t *testing.T) { testArrayLiterals(t, connectSQL(t, address, "ana")) })
	t.Run("stopping", func(t *testing.T) { testStopping(t, address) })
}

// countingWriter counts what COPY sends, and calls enough once that is 1 MiB.
type countingWriter struct {
	bytes  int
	enough func()
}

func (w *countingWriter) Write(data []byte) (int, error) {
	const mebibyte = 1 << 20
	if w.bytes < mebibyte && w.bytes+len(data) >= mebibyte {
		w.enough()
	}
	w.bytes += len(data)
	return len(data), nil
}

func testCopy(t *testing.T, c sqlClient, planted string) {
	ctx := t.Context()
	for text, want := range map[string]string{
		`copy (select n, null from t order by 1) to stdout`:                   "1\t\\N\n2\t\\N\n",
		`COPY live."t"(n,_kafka_key) TO STDOUT WITH (FORMAT 'CSV', HEADER 1)`: "n,_kafka_key\n1,1\n2,2\n",
		`copy deleted.t to stdout csv`:                                        "",
		`copy (select 7::smallint) to stdout binary`:                          "PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00\x02\x00\x07\xff\xff",
	} {
		var out strings.Builder
		_, err := c.PgConn().CopyTo(ctx, &out, text)
		require.NoError(t, err, text)
		require.Equal(t, want, out.String(), text)
	}
	for text, want := range map[string]string{
		"copy payroll to stdout": "42501", "copy (from payroll) to stdout": "42501", "copy (delete from t) to stdout": "25006",
		"copy t from stdin": "25006", "copy t to '" + planted + "'": "0A000", "copy t to program 'true'": "0A000",
		"copy t (nope) to stdout": "42703", "copy t (n + 1) to stdout": "42601", "copy": "42601", "copy () to stdout": "42601",
		"copy t to stdout (format parquet)": "22000", "copy t to stdout (format binary, header)": "42601",
		"copy t to stdout (delimiter '::')": "22000", "copy t to stdout (null 'a', null 'b')": "42601",
		"copy t to stdout (format csv, force_quote (nope))": "42703", "copy t to stdout (encoding 'latin1')": "0A000",
		"copy (select if(i < 500000, i, error('late')) from range(1000000) r(i)) to stdout": "22000",
	} {
		require.Equal(t, want, c.refusal(text)[:5], text)
	}
	require.NoFileExists(t, planted)

	_, err := c.PgConn().CopyFrom(ctx, strings.NewReader("3\n"), "copy t (n) from stdin")
	require.ErrorContains(t, err, "read-only")
	require.Equal(t, "2", c.row("select count(*) from t"))

	// Only a COPY that is streamed sends anything of this.
	out := &countingWriter{enough: func() { require.NoError(t, c.PgConn().CancelRequest(ctx)) }}
	_, err = c.PgConn().CopyTo(ctx, out, "copy (from range(1000000000000)) to stdout")
	require.ErrorContains(t, err, "57014")
	require.Equal(t, "1", c.row("select 1"))
}

func testExtendedCopy(t *testing.T, c sqlClient) {
	wire := c.PgConn().Frontend()
	wire.Send(&pgproto3.Parse{Query: "copy (select n from t order by 1) to stdout"})
	wire.Send(&pgproto3.Describe{ObjectType: 'S'})
	wire.Send(&pgproto3.Bind{})
	wire.Send(&pgproto3.Describe{ObjectType: 'P'})
	wire.Send(&pgproto3.Execute{MaxRows: 1}) // which COPY ignores
	wire.Send(&pgproto3.Sync{})
	require.NoError(t, wire.Flush())
	for _, want := range []pgproto3.BackendMessage{
		&pgproto3.ParseComplete{}, &pgproto3.ParameterDescription{ParameterOIDs: []uint32{}}, &pgproto3.NoData{},
		&pgproto3.BindComplete{}, &pgproto3.NoData{}, &pgproto3.CopyOutResponse{ColumnFormatCodes: []uint16{0}},
		&pgproto3.CopyData{Data: []byte("1\n")}, &pgproto3.CopyData{Data: []byte("2\n")}, &pgproto3.CopyDone{},
		&pgproto3.CommandComplete{CommandTag: []byte("COPY 2")}, &pgproto3.ReadyForQuery{TxStatus: 'I'},
	} {
		message, err := c.PgConn().ReceiveMessage(t.Context())
		require.NoError(t, err)
		require.Equal(t, want, message)
	}
}

func testSessionSettings(t *testing.T, c sqlClient) {
	for _, step := range [][2]string{
		{"set app.tenant = 'it''s'", "it's"},
		{"select set_config('app.tenant', 'b', false)", "b"},
		{"select pg_catalog.set_config('App.Tenant', 'local', true)", "b"},
		{"begin; set app.tenant to c; savepoint one; set local app.tenant to d; savepoint two", "d"},
		{"rollback to savepoint one", "c"},
		{"savepoint one; set app.tenant to e; release one", "e"},
		{"rollback to one; commit and chain; set app.tenant to f", "f"},
		{"rollback", "c"},
		{"reset app.tenant", ""},
	} {
		c.run(step[0])
		require.Equal(t, step[1], c.row("show app.tenant"), step[0])
		require.Equal(t, step[1], c.row("select current_setting($1)", "app.tenant"), step[0])
	}
	require.Equal(t, "live log log", c.row(
		"select current_setting('search_path'), set_config($1, $2, $3) as now, current_setting($1)", "search_path", "log", false))
	require.Equal(t, "log", c.row("select current_schema()"))

	rows, _ := c.Query(t.Context(), "select name from pg_settings")
	names, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(t, err)
	require.Subset(t, names, []string{"app.tenant", "sql_dialect", "timezone"})
	var shown, asked []string
	for _, name := range names {
		shown, asked = append(shown, c.row("show "+name)), append(asked, "current_setting('"+name+"')")
	}
	require.Equal(t, strings.Join(shown, " "), c.row("select "+strings.Join(asked, ", ")))
	want, all := map[string]string{}, map[string]string{}
	for i, name := range names {
		want[name] = shown[i]
	}
	var name, value string
	rows, _ = c.Query(t.Context(), "show all")
	_, err = pgx.ForEachRow(rows, []any{&name, &value, nil}, func() error { all[name] = value; return nil })
	require.NoError(t, err)
	require.Equal(t, want, all)

	require.Equal(t, "1 <nil>", c.row("select current_setting('threads'), current_setting('app.none', true)"))
	require.Contains(t, c.refusal("select current_setting('app.none')"), "unrecognized")
	require.Contains(t, c.refusal("select set_config('app.n', n::text, false) from t"), "no FROM")
	require.Contains(t, c.refusal("select set_config('search_path', 'nope', false)"), "no schema")
	require.Contains(t, c.refusal("set app.long = '"+strings.Repeat("x", 1024)+"'"), "54000")
	c.run("select pg_advisory_unlock_all(); close all; unlisten *; reset all")
	require.Equal(t, "live <nil>", c.row("select current_schema(), current_setting('app.tenant', true)"))
}

func testCatalog(t *testing.T, ana, bo sqlClient) {
	payroll := bo.row("select 'payroll'::regclass::oid")
	require.Equal(t, "payroll true", bo.row("select "+payroll+"::regclass, has_table_privilege('payroll', 'select')"))
	require.Equal(t, payroll+" false <nil>",
		ana.row("select "+payroll+"::regclass, has_table_privilege("+payroll+", 'select'), to_regclass('payroll')"))
	require.Contains(t, ana.refusal("select 'payroll'::regclass"), `"payroll" does not exist`)
	require.Contains(t, ana.refusal("from pg.relations"), "42P01")

	for text, want := range map[string]string{
		"select list(oid::regclass::text order by oid) from pg_class":                                 "[t log.t deleted.t rejected.t]",
		`select relnamespace::regnamespace from pg_class where oid = '"log".T'::regclass`:             "log",
		"select has_table_privilege('t', 'SELECT'), has_table_privilege('t', 'insert')":               "true false",
		"select cast(cast('frazil.live.t' as pg_catalog.regclass) as text)":                           "t",
		"select to_regtype('INT'), 'numeric(9,2)[]'::regtype, to_regtype('hstore')":                   "23 numeric[] <nil>",
		"select typname from pg_type where typsend != 0 and typreceive = 'int8recv'":                  "int8",
		"select count(*) > 20 from pg_type t where t.typinput = 'pg_catalog.array_in'::regproc":       "true",
		"select pid = pg_backend_pid(), usename from pg_stat_activity":                                "true ana",
		"select atttypid::regtype from pg_attribute where attrelid = 't'::regclass and attname = 'n'": "bigint",
		"select usesuper from pg_user where usename = current_user":                                   "false",
		"select distinct usename from pg_class join pg_user on usesysid = relowner":                   "frazil",
		"select count(*), list(distinct relname), max(n_live_tup) from pg_stat_user_tables":           "4 [t] <nil>",
	} {
		require.Equal(t, want, ana.row(text), text)
	}

	require.Equal(t, `t 20 bigint true "T" [log t]`, ana.row(
		"select $1::regclass::text, to_regtype($2), format_type($3, $4), has_table_privilege($5, $6), quote_ident($7), parse_ident($8)",
		"t", "int8", "20", -1, "t", "select", "T", "log.t"))
	require.Equal(t, "0", ana.row("select count(*) from pg_index i left join pg_attribute a on a.attnum = any(i.indkey)"))
	described, err := ana.Prepare(t.Context(), "", "select oid, [typelem] from pg_type where oid = any($1::oid[])")
	require.NoError(t, err)
	require.Equal(t, []uint32{1028, 26, 1028},
		[]uint32{described.ParamOIDs[0], described.Fields[0].DataTypeOID, described.Fields[1].DataTypeOID})
}

func testArrayLiterals(t *testing.T, c sqlClient) {
	for condition, want := range map[string]string{
		`n = any('{2, 3}'::bigint[])`: "[2]", `n <> all(cast('{2}' as int[]))`: "[1]", `n = any(array[2, 3])`: "[2]",
		`n = any('{1.0001,2}'::numeric[])`: "[2]", `n > any('{1,5}'::int[])`: "[2]", `n = any('{}'::int[])`: "<nil>",
		`_kafka_key = any('{x, 1}'::text[])`: "[1]", `[n] = '{2}'::bigint[]`: "[2]", `[n] = '[2]'::bigint[]`: "[2]",
		`tags @> '{"2"}'`: "[2]", `(tags = '{1, "a,\"b"}')`: "[1]", `(braced = '{2}')`: "[2]",
	} {
		from := `(select *, [n::text, 'a,"b'] tags, '{' || n || '}' braced from t)`
		require.Equal(t, want, c.row("select list(n order by n) from "+from+" where "+condition), condition)
	}
	require.Equal(t, "true 1", c.row("select n = any(array[2]), count(*) from t group by n = any(array[2]) order by 1 desc"))
	// Text without a type is an array only where the query wants a list.
	result := c.PgConn().ExecParams(t.Context(), "select ($1::text[])[2] || $2",
		[][]byte{[]byte(`{a, "b c"}`), []byte("{d}")}, nil, nil, nil).Read()
	require.NoError(t, result.Err)
	require.Equal(t, "b c{d}", string(result.Rows[0][0]))
}

// testStopping stops a query that has the only worker.
func testStopping(t *testing.T, address string) {
	busy, own, other := connectSQL(t, address, "ana"), connectSQL(t, address, "ana"), connectSQL(t, address, "bo")
	id := busy.row("select pg_backend_pid()")
	require.Equal(t, fmt.Sprint(busy.PgConn().PID()), id)
	require.NotEqual(t, id, own.row("select pg_backend_pid()"))
	require.Contains(t, other.refusal("select pg_terminate_backend("+id+")"), "42501")
	require.Equal(t, "false", own.row("select pg_cancel_backend($1)", 1<<30))
	require.Contains(t, own.refusal("select pg_cancel_backend(pid) from pg_stat_activity"), "with a constant")

	ended := make(chan error, 1)
	go func() {
		_, err := busy.Exec(t.Context(), "select count(*) from range(1000000000000)")
		ended <- err
	}()
	eventually(t, "the query is canceled", func() bool {
		require.Equal(t, "true", own.row("select pg_cancel_backend("+id+")"))
		return len(ended) > 0
	})
	refusal, _ := errors.AsType[*pgconn.PgError](<-ended)
	require.Equal(t, "57014", refusal.Code)

	require.Equal(t, "true", own.row("select pg_terminate_backend(pid) from pg_stat_activity where pid = '"+id+"'"))
	_, err := busy.PgConn().ReceiveMessage(t.Context())
	require.ErrorContains(t, err, "57P01")
}
