//go:build cgo

package test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/frazil-io/frazil/internal/status"
)

func (g *gateway) tryReload(token string) (code int, outcome status.Reload) {
	g.t.Helper()
	code, body := g.as(token, http.MethodPost, "/api/v1/reload", "")
	require.NoError(g.t, json.Unmarshal([]byte(body), &outcome), body)
	return code, outcome
}

// reloadWith replaces the config file of a gateway that has no auth, and applies it.
func (g *gateway) reloadWith(config string) status.ReloadChanges {
	g.t.Helper()
	g.configure(config)
	code, outcome := g.tryReload("")
	require.Equal(g.t, http.StatusOK, code, outcome.Error)
	return outcome.ReloadChanges
}

// hangUp sends SIGHUP, and waits until the log has the text once more.
func (g *gateway) hangUp(logged string) {
	g.t.Helper()
	before := strings.Count(g.log(), logged)
	require.NoError(g.t, g.process.Process.Signal(syscall.SIGHUP))
	eventually(g.t, "the log has "+logged, func() bool { return strings.Count(g.log(), logged) > before })
}

// requireChange requires that the streams bring the row {"n": n} and have not ended.
func (o *opened) requireChange(b *broker, n int) {
	t := o.g.t
	t.Helper()
	b.numbered(o.name, n, n)
	for line := ""; !strings.Contains(line, fmt.Sprintf(`{"n":%d}`, n)); {
		var err error
		line, err = o.lines.ReadString('\n')
		require.NoError(t, err)
		require.NotContains(t, line, "error")
	}
	_, err := o.batches.Recv()
	require.NoError(t, err)
	require.Len(t, o.g.scan(o.loaded), 2)
	var found int
	require.NoError(t, o.sql.QueryRow(t.Context(), "select max(n) from "+o.name).Scan(&found))
	require.Equal(t, n, found)
	require.Equal(t, fmt.Sprintf(`{"n":%d}`, n), redis(t, o.redis, fmt.Sprintf("GET %s:%d", o.name, n)))
}

func TestAReloadChangesTopicsAndTables(t *testing.T) {
	t.Parallel()
	b, at := twoTopics(t), newPorts(t)
	b.topic("late", 1, compacted)
	b.numbered("late", 1, 1)
	g := newGateway(t, b, "topics: t|payroll", at.flags()...)
	bystander, affected := g.openAll(at, "none", "payroll"), g.openAll(at, "none", "t")
	require.Zero(t, g.reloadWith("# nothing new\ntopics: payroll|t"))

	require.Equal(t, status.ReloadChanges{Added: []string{"late"}}, g.reloadWith(""), "topics has its default again")
	require.Len(t, g.rows("live.late"), 1)
	stream := g.with("", http.MethodGet, "/api/v1/tables/late/changes", "")
	defer stream.Body.Close()
	require.Equal(t, status.ReloadChanges{Removed: []string{"late"}}, g.reloadWith("topics: t|payroll"))
	lines, err := io.ReadAll(stream.Body)
	require.NoError(t, err)
	require.Contains(t, string(lines), `{"error":`)
	require.ElementsMatch(t, []string{"t", "payroll"}, g.names())
	b.numbered("late", 2, 2)
	g.configure("")
	require.Contains(t, g.mustRun("reload"), "Tables added: late")
	require.Len(t, g.rows("live.late"), 2)

	changed := status.ReloadChanges{Changed: []string{"t"}}
	require.Equal(t, changed, g.reloadWith("tables: {t: {on_error: pause}}"))
	affected.requireChange(b, 3)
	b.produce(record("t", "bad", "{"))
	g.await("t", status.BadRecord)
	require.Equal(t, changed, g.reloadWith(""))
	g.await("t", "")
	require.Len(t, g.rows("rejected.t"), 1)

	// A setting that contradicts the stored rows is taken.
	require.Equal(t, changed, g.reloadWith("tables: {t: {mode: append}}"))
	require.Equal(t, status.Paused, g.await("t", status.Settings).State)
	bystander.requireChange(b, 3)
	require.Equal(t, changed, g.reloadWith(""))
	g.await("t", "")
	affected.requireChange(b, 4)
	bystander.requireChange(b, 4)
}

func TestABadFileChangesNothing(t *testing.T) {
	t.Parallel()
	g := newGateway(t, twoTopics(t), "topics: t")
	for mistake, says := range map[string]string{
		"histroy: 1h":                                   `line 2: unknown field "histroy"`,
		"tables: {t: {mode: [":                          "line ",
		"tables: {t: {mode: sideways}}":                 "tables.t",
		`mask_key: "${file:/no/such/secret}"`:           "/no/such/secret",
		"tables: {t: {schema_files: [none]}}":           "none",
		"tables: {t: {mode: append}, 't*': {key: [n]}}": "topic t",
	} {
		g.configure("topics: payroll|t\n" + mistake)
		out, code := g.run("reload")
		require.Equal(t, 1, code, mistake)
		require.Contains(t, out, "nothing has changed")
		require.Contains(t, out, says)
		require.Equal(t, []string{"t"}, g.names())
	}
	require.NoError(t, os.Remove(g.path("frazil.yaml")))
	g.hangUp("no such file or directory")
	code, _ := g.tryReload("")
	require.Equal(t, http.StatusConflict, code)
	g.awaitMetrics("frazil_reload_failed 1")
	requireRows(g, "1", "2")

	require.Equal(t, []string{"payroll"}, g.reloadWith("").Added)
	g.awaitMetrics("frazil_reload_failed 0")
}

func TestAReloadNamesWhatNeedsARestart(t *testing.T) {
	t.Parallel()
	g := stoppedGateway(t, twoTopics(t), "log_level: error", "--topics", "t")
	g.env = []string{"FRAZIL_HISTORY=2h"}
	g.start()
	// A flag or a variable overrides each of the first three.
	const config = "topics: payroll\nhistory: 3h\nlisten: 127.0.0.1:1\nmemory_limit: 1GiB\nsql_timeout: 5s"
	require.Equal(t, status.ReloadChanges{NeedsRestart: []string{"memory_limit", "sql_timeout"}}, g.reloadWith(config))
	require.Contains(t, g.mustRun("reload"), "until a restart: memory_limit, sql_timeout")
	g.hangUp(`settings="memory_limit, sql_timeout"`)
	require.Contains(t, g.log(), `event=reload caller="" from=SIGHUP`, "log_level has its default again")
	g.awaitMetrics("frazil_settings_needing_restart 2")
	require.Zero(t, g.reloadWith(""))
}

func TestReloadsAtOnceEndWithTheLastFile(t *testing.T) {
	t.Parallel()
	b := twoTopics(t)
	g := newGateway(t, b, "")
	var reloading sync.WaitGroup
	for n := range 12 {
		config := fmt.Sprintf("topics: %s\nhistory: %dh", []string{"t", "t|payroll"}[n%2], n+1)
		require.NoError(t, os.Rename(tempFile(t, config), g.path("frazil.yaml")))
		require.NoError(t, g.process.Process.Signal(syscall.SIGHUP))
		reloading.Go(func() {
			response, err := http.Post(g.url+"/api/v1/reload", "", nil)
			if assert.NoError(t, err) {
				assert.Equal(t, http.StatusOK, response.StatusCode)
				_ = response.Body.Close()
			}
		})
		b.numbered("payroll", n+3, n+3)
	}
	reloading.Wait()
	require.Len(t, g.rows("live.payroll"), 14)
	_, outcome := g.tryReload("")
	require.Zero(t, outcome.ReloadChanges)
	require.NoError(t, g.process.Process.Signal(syscall.SIGHUP))
	g.stop()
}

// childProcesses returns the ids of a process's children. It finds none where there is no /proc.
func childProcesses(parent int) (ids []int) {
	statuses, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range statuses {
		if text, _ := os.ReadFile(path); strings.Contains(string(text), fmt.Sprintf("\nPPid:\t%d\n", parent)) {
			id, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			ids = append(ids, id)
		}
	}
	return ids
}

func TestSIGHUPKillsNothing(t *testing.T) {
	t.Parallel()
	b := newBroker(t) // nothing is produced, so every request is the gateway's
	b.topic("t", 1, nil)
	g := stoppedGateway(t, b, "")
	g.args = slices.Delete(g.args, len(g.args)-2, len(g.args)) // --config

	// The gateway first asks Kafka while it is starting. The broker holds that request until the signal is sent.
	var first sync.Once
	b.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		first.Do(func() {
			for _, id := range childProcesses(os.Getpid()) {
				if args, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", id)); strings.Contains(string(args), g.dir) {
					assert.NoError(t, syscall.Kill(id, syscall.SIGHUP))
				}
			}
		})
		return nil, nil, false
	})
	g.start()
	if runtime.GOOS == "linux" {
		eventually(t, "the signal has had its reload", func() bool { return strings.Contains(g.log(), "msg=reloaded") })
	}
	g.hangUp("msg=reloaded")
	require.Contains(t, g.mustRun("reload"), "no --config")

	g.sql("from t")
	workers := childProcesses(g.process.Process.Pid)
	require.True(t, len(workers) > 0 || runtime.GOOS != "linux")
	for _, id := range workers {
		require.NoError(t, syscall.Kill(id, syscall.SIGHUP))
	}
	g.sql("from t")
	require.Equal(t, workers, childProcesses(g.process.Process.Pid))
	g.stop()
}

func TestSIGHUPLeavesTheDemoRunning(t *testing.T) {
	t.Parallel()
	demo := command(t.Context(), "demo", "--listen", "127.0.0.1:0")
	demo.Env = append(os.Environ(), "TMPDIR="+t.TempDir())
	stdout, err := demo.StdoutPipe()
	require.NoError(t, err)
	demo.Stderr = demo.Stdout
	require.NoError(t, demo.Start())
	lines := bufio.NewScanner(stdout)
	require.True(t, lines.Scan())
	require.NoError(t, demo.Process.Signal(syscall.SIGHUP))
	for !strings.Contains(lines.Text(), "the demo has no config file") {
		require.True(t, lines.Scan(), "the demo has ended")
	}
	require.NoError(t, demo.Process.Signal(syscall.SIGINT))
	require.NoError(t, demo.Wait())
}

func TestAReloadReachesEveryNode(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	c.broker.topic("late", 1, compacted)
	for _, name := range []string{"t0", "t1", "late"} {
		c.broker.numbered(name, 1, 2)
	}
	a, b := c.add("topics: t."), c.add("topics: t.")
	c.settle(a, 2)
	nodeOf := func(outcome status.Reload, g *gateway) status.NodeReload {
		at := slices.IndexFunc(outcome.Nodes, func(n status.NodeReload) bool { return n.Address == g.address() })
		require.GreaterOrEqual(t, at, 0, outcome)
		return outcome.Nodes[at]
	}

	a.configure("")
	b.configure("topics: (")
	code, outcome := a.tryReload("")
	require.Equal(t, http.StatusConflict, code)
	require.Equal(t, status.NodeReload{Address: a.address(), File: a.path("frazil.yaml")}, nodeOf(outcome, a))
	require.Contains(t, nodeOf(outcome, b).Error, "not a regular expression")
	require.Contains(t, outcome.Error, b.address())
	require.ElementsMatch(t, c.tables, a.names())

	b.configure("memory_limit: 1GiB")
	code, outcome = a.tryReload("")
	require.Equal(t, http.StatusOK, code, outcome.Error)
	require.Equal(t, status.ReloadChanges{Added: []string{"late"}}, nodeOf(outcome, a).ReloadChanges)
	require.Equal(t, []string{"memory_limit"}, nodeOf(outcome, b).NeedsRestart)
	for _, g := range c.all {
		require.Len(t, g.rows("live.late"), 2)
		g.configure("tables: {'t?': {mode: append}}")
	}
	b.hangUp("msg=reloaded")
	for _, name := range c.tables {
		b.await(name, status.Settings)
	}

	// The group takes some seconds to miss a node. Until then it is named, and holds up no other.
	a.configure("")
	b.kill()
	code, outcome = a.tryReload("")
	require.True(t, nodeOf(outcome, a).Reloaded)
	if len(outcome.Nodes) == 2 {
		require.Equal(t, http.StatusServiceUnavailable, code)
		require.Contains(t, nodeOf(outcome, b).Error, "does not answer")
	}
}
