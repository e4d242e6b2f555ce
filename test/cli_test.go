package test

import (
	"bufio"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/feed/preview"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/porttest"
)

func TestStatusForPrograms(t *testing.T) {
	t.Parallel()
	b := twoTopics(t)
	g := newGateway(t, b, "tables: {payroll: {on_error: pause}}")
	require.Len(t, g.rows("live.t"), 2)
	var all status.Tables
	require.NoError(t, json.Unmarshal([]byte(g.mustRun("status", "t", "--json", "--check")), &all))
	require.Len(t, all.Tables, 1)
	require.EqualValues(t, 2, all.Tables[0].Rows)

	watch := command(t.Context(), "status", "payroll", "--watch", "--json", "--url", g.url)
	stdout, err := watch.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, watch.Start())
	lines := bufio.NewScanner(stdout)
	require.True(t, lines.Scan())
	b.produce(record("payroll", "3", "{"))
	for !strings.Contains(lines.Text(), `"cause":"bad_record"`) {
		require.True(t, lines.Scan())
	}
	require.NoError(t, watch.Process.Signal(syscall.SIGINT))
	require.NoError(t, watch.Wait())

	out, code := g.run("status", "--check")
	require.Equal(t, 3, code)
	require.Contains(t, out, "needs attention: payroll\n")
	require.Contains(t, out, "payroll: [bad_record] the record at offset")
	out, code = g.run("rebuild", "t", "payroll", "--wait")
	require.Equal(t, 1, code)
	require.Contains(t, out, "t has caught up, with 2 rows")
	require.Contains(t, out, "payroll is paused")
}

func TestExitCodesAndSuggestions(t *testing.T) {
	t.Parallel()
	b := twoTopics(t)
	g := newGateway(t, b, `auth: {clients: [{id: all, secret: s, read: "*"}, {id: ana, secret: s, read: t}]}`)
	as := func(id string, args ...string) []string {
		return append(args, "--url", g.url, "--client-id", id, "--client-secret", "s")
	}
	for _, c := range []struct {
		args []string
		code int
		ends string
	}{
		{[]string{"status", "--url", porttest.Reserve(t)}, 4, "or give --url"},
		{as("eve", "status"), 5, "--token)"},
		{as("all", "verify", "payroll"), 5, `needs admin on table "payroll"`},
		{as("ana", "status", "payrol"), 5, `may not read table "payrol"`},
		{as("all", "status", "pyaroll"), 6, "no such table: pyaroll. Did you mean payroll?"},
		{as("all", "status", "live.payroll"), 6, "Did you mean payroll?"},
		{as("all", "status", "x"), 6, "no such table: x"},
		{[]string{"preview", "Payroll", "--brokers", b.address()}, 6, "no such topic: Payroll. Did you mean payroll?"},
	} {
		out, code := run(t, c.args...)
		require.Equal(t, 1, code, out)
		require.True(t, strings.HasSuffix(out, c.ends+"\n"), out)
		_, code = run(t, append(c.args, "--detailed-exit-codes")...)
		require.Equal(t, c.code, code, out)
	}
	out, code := run(t, "stauts")
	require.Equal(t, 2, code)
	require.Contains(t, out, `did you mean "status"`)
	out, code = run(t, "--version")
	require.Zero(t, code)
	require.Regexp(t, `^frazil \S+ \(go`, out)
}

func TestPreviewIsWhatTheTableBecomes(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("shop.Users", 1, compacted)
	b.topic("empty", 2, nil)
	b.produce(
		record("shop.Users", `{"id": 1}`, `{"n": 9007199254740993, "name": "\u001b[2Jx\u009b\u202e", "pin": 1234}`),
		record("shop.Users", `{"id": 2}`, `{`),
		record("shop.Users", `{"id": 1}`, ``),
		record("shop.Users", `{"id": 3}`, `{"n": 3, "home": {"city": "Oslo"}}`))
	const config = "{mask_key: sixteen bytes or more, tables: {shop.Users: {mask: {pin: drop}}}}"

	process := command(t.Context(), "preview", "shop.Users", "--brokers", b.address(), "--config", tempFile(t, config), "--json")
	process.Dir = t.TempDir()
	process.Env = append(os.Environ(), "TMPDIR="+process.Dir)
	text, err := process.Output()
	require.NoError(t, err)
	left, err := os.ReadDir(process.Dir)
	require.NoError(t, err)
	require.Empty(t, left)
	require.NotContains(t, string(text), "\u009b")
	var p preview.Preview
	require.NoError(t, json.Unmarshal(text, &p))

	g := newGateway(t, b, config)
	require.Len(t, p.Log.Rows, len(g.rows("log.shop_users")))
	require.Len(t, p.Rejected.Rows, len(g.rows("rejected.shop_users")))
	s := g.status(p.Table)
	require.Equal(t, status.Table{Mode: s.Mode, Why: s.Why, Format: s.Format, Key: s.Key}, status.Table{Mode: p.Mode, Why: p.Why, Format: p.Format, Key: p.Key})
	stored := g.load("live.shop_users").Schema().Fields()
	require.Len(t, p.Log.Columns, len(stored))
	for i, f := range stored {
		require.Equal(t, f.Name, p.Log.Columns[i].Name)
	}

	out, _ := run(t, "preview", "shop.Users", "--brokers", b.address())
	for _, says := range []string{
		`Key +id\n`, `4 records: 2 upserts, 1 delete, 1 reject\n`, `home.city +string`,
		`(?s)9007199254740993 +\\x1b\[2Jx\\u009b\\u202e .*upsert.*delete.*Oslo.*upsert.*rejected.shop_users`,
	} {
		require.Regexp(t, says, out)
	}
	out, _ = run(t, "preview", "shop.Users", "--brokers", b.address(), "--records", "1")
	require.NotContains(t, out, "home")
	out, _ = run(t, "preview", "empty", "--brokers", b.address(), "--config", tempFile(t, "tables: {Empty: {mode: keyed}, other: {mode: keyed}}"))
	require.Contains(t, out, "undecided")
	require.True(t, strings.HasSuffix(out, "\n\nWarning: tables.Empty does not apply, because its letter case differs\n"), out)
}

func TestBashCompletes(t *testing.T) {
	t.Parallel()
	g := newGateway(t, twoTopics(t), "")
	for line, want := range map[string]string{
		"frazil ver":                                "verify",
		"frazil status --wa":                        "--watch",
		"frazil completion ":                        "bash zsh fish",
		"frazil serve --config ":                    "",
		"frazil status --json --url " + g.url + " ": "payroll t",
		"frazil verify --url=" + g.url + " t pa":    "payroll",
	} {
		bash := exec.CommandContext(t.Context(), "bash", "-c",
			`eval "$(frazil completion bash)"; COMP_LINE=$0 COMP_POINT=${#0}; _frazil frazil; echo "${COMPREPLY[*]}"`, line)
		bash.Env = append(os.Environ(), "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"))
		out, err := bash.CombinedOutput()
		require.NoError(t, err, string(out))
		require.Equal(t, want+"\n", string(out), line)
	}
}

func TestAnInterruptIsNotAnOutage(t *testing.T) {
	t.Parallel()
	asked := make(chan struct{})
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		close(asked)
		<-r.Context().Done()
	}))
	defer silent.Close()
	var said strings.Builder
	waiting := command(t.Context(), "status", "--url", silent.URL)
	waiting.Stderr = &said
	require.NoError(t, waiting.Start())
	<-asked
	require.NoError(t, waiting.Process.Signal(os.Interrupt))
	require.Error(t, waiting.Wait())
	require.Equal(t, "frazil: interrupted before the gateway answered\n", said.String())
}
