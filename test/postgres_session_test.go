//go:build cgo

package test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"
)

// noticedClient is a session that keeps its notices, each with its severity in front.
type noticedClient struct {
	sqlClient
	notices []string
}

func connectWithOptions(t *testing.T, address, options string) *noticedClient {
	config, err := pgx.ParseConfig("postgres://ana:s3cret@" + address + "/frazil?sslmode=disable")
	require.NoError(t, err)
	c := &noticedClient{}
	config.RuntimeParams["options"] = options
	config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { c.notices = append(c.notices, n.Severity+" "+n.Message) }
	conn, err := pgx.ConnectConfig(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(t.Context()) })
	c.sqlClient = sqlClient{conn, t}
	return c
}

// noticesOf runs some statements, and returns their notices.
func (c *noticedClient) noticesOf(text string) []string {
	c.t.Helper()
	c.notices = nil
	c.run(text)
	return c.notices
}

func testNotices(t *testing.T, address string) {
	const remarked, warned = "select count(*) from t;", "set time zone 'Europe/Paris';"
	c := connectWithOptions(t, address, "")
	for level, want := range map[string][]string{
		"default": {"NOTICE", "WARNING"}, "debug1": {"NOTICE", "WARNING"}, "'WARNING'": {"WARNING"}, "error": nil,
	} {
		var severities []string
		for _, notice := range c.noticesOf("set client_min_messages to " + level + ";" + remarked + warned) {
			severities = append(severities, strings.Fields(notice)[0])
		}
		require.Equal(t, want, severities, level)
	}
	require.Contains(t, c.refusal("set client_min_messages = loud"), "notice, warning or error")

	c = connectWithOptions(t, address, "-c client_min_messages=warning")
	require.Equal(t, "warning", c.row("select current_setting('client_min_messages') as level"))
	require.Empty(t, c.noticesOf(strings.Repeat(remarked, 50)))
	require.Equal(t, []string{`WARNING the setting "max_stalenes" is ignored. Did you mean max_staleness?`},
		c.noticesOf("set max_stalenes = 250; set extra_float_digits = 3; set lock_timeout = 0; set app.sql_dialect = a"))

	// The silenced notices have used none of the burst, and warnings are not limited.
	start := time.Now()
	notices := c.noticesOf("set client_min_messages = notice;" + strings.Repeat(remarked, 1100) + warned)
	require.GreaterOrEqual(t, len(notices)-1, 1000)
	require.LessOrEqual(t, len(notices)-1, 1000+int(time.Since(start).Seconds()))
	require.Contains(t, notices[len(notices)-1], "WARNING")
	eventually(t, "the session gets a notice again", func() bool { return len(c.noticesOf(remarked)) == 1 })
}

func testSettingText(t *testing.T, address string) {
	c := connectWithOptions(t, address, `-c search_path=public,\ log --app.tenant=a\ -c\ b=\\ -capp.role=first`)
	require.Equal(t, `log a -c b=\ first`,
		c.row("select current_schema(), current_setting('app.tenant'), current_setting('app.role')"))

	for literal, want := range map[string]string{
		`E'it\'s a\\b\t'`: "it's a\\b\t", `$q$it's $$ \t$q$`: `it's $$ \t`, `'''; set role = '''`: `'; set role = '`,
		`''`: "",
	} {
		for _, form := range []string{"set app.role = %s", "select set_config('app.role', %s, false)"} {
			c.run("reset app.role; " + fmt.Sprintf(form, literal))
			require.Equal(t, want, c.row("select current_setting('app.role')"), form, literal)
		}
	}
	for _, reset := range []string{"set app.role to default", "select set_config('app.role', null, false)"} {
		c.run("set app.role to second; " + reset)
		require.Equal(t, "first", c.row("show app.role"), reset)
	}
	require.Contains(t, c.refusal(`set app.role = E'\x41'`), "0A000")

	c.run("set application_name = '" + strings.Repeat("€", 400) + "'")
	require.Equal(t, strings.Repeat("€", 341), c.row("show application_name"))
}

func testSessionBounds(t *testing.T, c sqlClient) {
	long := strings.Repeat("x", 1<<19)
	for name, text := range map[string]string{"short": "set app.note = '" + long + "'", long: "begin"} {
		var err error
		for i := 0; i < 10 && err == nil; i++ {
			_, err = c.PgConn().Prepare(t.Context(), fmt.Sprint(name, i), text, nil)
		}
		require.ErrorContains(t, err, "too many prepared statements")
		c.run("deallocate all")
	}

	// The results of many statements in one message are sent as they come, and do not pile up until the last.
	results := c.PgConn().Exec(t.Context(), "set statement_timeout = '20s';"+strings.Repeat("show timezone;", 40)+
		"select count(*) from range(1000000000000)")
	require.True(t, results.NextResult())
	ended := make(chan error, 1)
	go func() { ended <- results.Close() }()
	eventually(t, "the last statement is canceled", func() bool {
		require.NoError(t, c.PgConn().CancelRequest(t.Context()))
		return len(ended) > 0
	})
	require.ErrorContains(t, <-ended, "57014")
}

// testAfterError checks that a simple query too is ignored until Sync, and that a failed Parse leaves
// no earlier statement to be run in its place.
func testAfterError(t *testing.T, c sqlClient) {
	require.Contains(t, c.refusal("prepare one as select $1"), "0A000")
	wire := c.PgConn().Frontend()
	for _, message := range []pgproto3.FrontendMessage{
		&pgproto3.Parse{Query: "select 1"}, &pgproto3.Parse{Query: "copy"}, &pgproto3.Query{String: "begin"},
		&pgproto3.Sync{}, &pgproto3.Bind{}, &pgproto3.Sync{},
	} {
		wire.Send(message)
	}
	require.NoError(t, wire.Flush())
	for _, want := range []pgproto3.BackendMessage{
		&pgproto3.ParseComplete{}, &pgproto3.ErrorResponse{}, &pgproto3.ReadyForQuery{},
		&pgproto3.ErrorResponse{}, &pgproto3.ReadyForQuery{},
	} {
		message, err := c.PgConn().ReceiveMessage(t.Context())
		require.NoError(t, err)
		require.IsType(t, want, message)
		require.EqualValues(t, 'I', c.PgConn().TxStatus())
	}
}
