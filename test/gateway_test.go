package test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/apache/iceberg-go/catalog/rest"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/demo/reader"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/porttest"
)

// patience bounds waits for what must happen. It measures nothing.
const patience = time.Minute

// gateway is `frazil serve`. It keeps its address and its data across restarts.
type gateway struct {
	t         *testing.T
	dir, url  string
	args, env []string
	process   *exec.Cmd
	exited    chan error
}

// newGateway starts a gateway with the config file's text and more flags.
func newGateway(t *testing.T, b *broker, config string, args ...string) *gateway {
	t.Helper()
	g := stoppedGateway(t, b, config, args...)
	g.start()
	return g
}

func stoppedGateway(t *testing.T, b *broker, config string, args ...string) *gateway {
	t.Helper()
	address := porttest.Reserve(t)
	g := &gateway{t: t, dir: t.TempDir(), url: "http://" + address}
	g.args = append([]string{
		"serve", "--brokers", b.address(), "--listen", address, "--data", g.path("data"), "--config", g.path("frazil.yaml"),
	}, args...)
	g.configure(config)
	t.Cleanup(func() {
		g.kill()
		log := g.log()
		if strings.Contains(log, "DATA RACE") || strings.Contains(log, "internal error") {
			t.Error("the gateway met a bug")
		}
		if t.Failed() {
			t.Log("gateway log:\n" + log)
		}
	})
	return g
}

func (g *gateway) path(parts ...string) string {
	return filepath.Join(append([]string{g.dir}, parts...)...)
}

// configure replaces the config file, for the next start.
func (g *gateway) configure(config string) {
	require.NoError(g.t, os.WriteFile(g.path("frazil.yaml"), []byte(config), 0o600))
}

func (g *gateway) log() string {
	text, _ := os.ReadFile(g.path("log"))
	return string(text)
}

func (g *gateway) start() {
	g.t.Helper()
	log, err := os.OpenFile(g.path("log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(g.t, err)
	defer log.Close()
	process, exited := command(g.t.Context(), g.args...), make(chan error, 1)
	process.Stdout, process.Stderr, process.Env = log, log, append(os.Environ(), g.env...)
	require.NoError(g.t, process.Start())
	g.process, g.exited = process, exited
	go func() { exited <- process.Wait() }()
	eventually(g.t, "the gateway answers", func() bool {
		require.Empty(g.t, exited, "the gateway exited")
		response, err := http.Get(g.url + "/readyz")
		return err == nil && response.Body.Close() == nil
	})
}

func (g *gateway) signal(s syscall.Signal) error {
	if g.process == nil {
		return nil
	}
	_ = g.process.Process.Signal(s)
	g.process = nil
	http.DefaultClient.CloseIdleConnections()
	return <-g.exited
}

func (g *gateway) kill() { _ = g.signal(syscall.SIGKILL) }

// stop sends SIGTERM, and requires exit code 0.
func (g *gateway) stop() {
	g.t.Helper()
	require.NoError(g.t, g.signal(syscall.SIGTERM))
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for ; !holds(); time.Sleep(20 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

// head is a response without its body.
type head struct {
	StatusCode int
	Header     http.Header
}

func (g *gateway) get(path string) (head, string) {
	g.t.Helper()
	response, err := http.Get(g.url + path)
	require.NoError(g.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(g.t, err)
	return head{response.StatusCode, response.Header}, string(body)
}

func (g *gateway) catalog(options ...rest.Option) *rest.Catalog {
	g.t.Helper()
	catalog, err := reader.Open(g.t.Context(), g.url, options...)
	require.NoError(g.t, err)
	return catalog
}

var v3 = rest.WithWarehouseLocation("v3")

// load loads a table by a name such as live.orders.
func (g *gateway) load(name string, options ...rest.Option) *table.Table {
	g.t.Helper()
	loaded, err := g.catalog(options...).LoadTable(g.t.Context(), strings.Split(name, "."))
	require.NoError(g.t, err)
	return loaded
}

func (g *gateway) scan(loaded *table.Table, options ...table.ScanOption) []reader.Row {
	g.t.Helper()
	rows, err := reader.Rows(g.t.Context(), loaded, options...)
	require.NoError(g.t, err)
	return rows
}

// rows loads a table, which must be fresh, and reads it.
func (g *gateway) rows(name string) []reader.Row {
	g.t.Helper()
	loaded := g.load(name)
	require.False(g.t, stale(loaded), "%s is stale: %v", name, loaded.Properties())
	return g.scan(loaded)
}

func stale(loaded *table.Table) bool { return loaded.Properties()["frazil.stale"] == "true" }

// values returns one column of the rows as text.
func values(rows []reader.Row, column string) []string {
	out := []string{}
	for _, row := range rows {
		out = append(out, fmt.Sprint(row[column]))
	}
	return out
}

func (g *gateway) status(name string) (s status.Table) {
	g.t.Helper()
	response, body := g.get("/api/v1/tables/" + name)
	require.Equal(g.t, http.StatusOK, response.StatusCode, body)
	require.NoError(g.t, json.Unmarshal([]byte(body), &s))
	return s
}

// await returns the table's status once it has the cause.
func (g *gateway) await(name string, cause status.Cause) (s status.Table) {
	g.t.Helper()
	eventually(g.t, fmt.Sprintf("%s has cause %q", name, cause), func() bool {
		s = g.status(name)
		return s.Cause == cause
	})
	return s
}

// run runs a command against the gateway, and returns its output and exit code.
func (g *gateway) run(args ...string) (string, int) {
	g.t.Helper()
	return run(g.t, append(args, "--url", g.url)...)
}

func (g *gateway) mustRun(args ...string) string {
	g.t.Helper()
	out, code := g.run(args...)
	require.Zero(g.t, code, out)
	return out
}

func run(t *testing.T, args ...string) (string, int) {
	t.Helper()
	process := command(t.Context(), args...)
	process.Dir = t.TempDir()
	out, err := process.CombinedOutput()
	require.NotNil(t, process.ProcessState, err)
	return string(out), process.ProcessState.ExitCode()
}
