//go:build cgo

package test

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/status"
)

func promtool(t *testing.T, input string, args ...string) string {
	t.Helper()
	path, err := exec.LookPath("promtool")
	require.NoError(t, err, "this test needs Prometheus's promtool: .ci/run shows how to install it")
	process := exec.CommandContext(t.Context(), path, args...)
	process.Stdin = strings.NewReader(input)
	out, err := process.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

func TestAlertRules(t *testing.T) {
	t.Parallel()
	const rulesFile, casesFile = "../deploy/alerts.yaml", "../deploy/alerts_test.yaml"
	rules, err := os.ReadFile(rulesFile)
	require.NoError(t, err)
	cases, err := os.ReadFile(casesFile)
	require.NoError(t, err)
	require.Contains(t, promtool(t, "", "check", "rules", rulesFile), "SUCCESS")
	require.Contains(t, promtool(t, "", "test", "rules", casesFile), "SUCCESS")
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(string(rules), -1) {
		require.Contains(t, string(cases), "- alertname: "+alert[1]+"\n", "every alert needs a case in which it fires")
	}

	b := newBroker(t)
	b.topic("t", 1, nil)
	b.produce(record("t", "", `{"n": 1}`), record("t", "", "{"))
	g := newGateway(t, b, "on_error: pause\ntables: {t: {format: json}}", newLake(t).flag())
	g.await("t", status.BadRecord)
	_, metrics := g.get("/metrics")
	for _, name := range regexp.MustCompile(`frazil_\w+`).FindAllString(string(rules), -1) {
		require.Regexp(t, `(?m)^`+name+`[{ ]`, metrics, "a rule names %s", name)
	}
	for _, states := range regexp.MustCompile(`state=~?"([^"]+)"`).FindAllStringSubmatch(string(rules), -1) {
		for state := range strings.SplitSeq(states[1], "|") {
			require.Contains(t, metrics, `frazil_state{state="`+state+`"`)
		}
	}
	promtool(t, metrics, "check", "metrics")
}

// awaitMetrics waits until /metrics has each of the lines.
func (g *gateway) awaitMetrics(lines ...string) {
	g.t.Helper()
	for _, line := range lines {
		eventually(g.t, "the metrics have "+line, func() bool {
			_, metrics := g.get("/metrics")
			return strings.Contains(metrics, "\n"+line+"\n")
		})
	}
}

func TestReadsAreCountedOnEveryProtocol(t *testing.T) {
	t.Parallel()
	at := newPorts(t)
	g := newGateway(t, twoTopics(t), "sql_max_queries: 1", at.flags()...)
	open := g.openAll(at, "none", "t")
	g.lookup("t", "1", "2", "3")
	g.get("/api/v1/tables/no_such_table/lookup?key=1")
	g.sql("from range(100000)")
	g.trySQL("from no_such_table")
	_, err := open.sql.Exec(t.Context(), "from t")
	require.NoError(t, err)
	g.mirror("t", "").catchUp()
	g.awaitMetrics(
		`frazil_lookups_total{outcome="ok",protocol="http"} 1`, `frazil_lookups_total{outcome="invalid",protocol="http"} 1`,
		`frazil_lookups_total{outcome="ok",protocol="redis"} 1`, `frazil_lookup_keys_total{protocol="http"} 3`,
		`frazil_lookup_seconds_count{protocol="redis"} 1`, `frazil_lookups_in_progress{protocol="http"} 0`,
		`frazil_lookups_waiting 0`,
		`frazil_sql_queries_total{outcome="ok",protocol="http"} 1`,
		`frazil_sql_queries_total{outcome="invalid",protocol="http"} 1`,
		`frazil_sql_queries_total{outcome="ok",protocol="postgres"} 1`, `frazil_sql_query_seconds_count{protocol="http"} 2`,
		`frazil_streams_total{outcome="ok",protocol="http"} 1`, `frazil_streams_in_progress{protocol="http"} 1`,
		`frazil_streams_in_progress{protocol="flight"} 1`, `frazil_stream_changes_total{protocol="flight"} 2`,
		`frazil_stream_start_seconds_count{protocol="http"} 2`, `frazil_streams_waiting 0`)
	_, metrics := g.get("/metrics")
	require.NotContains(t, metrics, "no_such_table")

	require.NoError(t, open.flights.Close())
	g.awaitMetrics(`frazil_streams_total{outcome="canceled",protocol="flight"} 1`)

	// There is one turn, so of two endless queries one waits.
	ctx, cancel := context.WithCancel(t.Context())
	var asking sync.WaitGroup
	defer asking.Wait()
	defer cancel()
	for range 2 {
		endless := strings.NewReader(`{"sql": "select sum(range) from range(1000000000000000)"}`)
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, g.url+"/api/v1/sql", endless)
		require.NoError(t, err)
		asking.Go(func() {
			if response, err := http.DefaultClient.Do(request); err == nil {
				_ = response.Body.Close()
			}
		})
	}
	g.awaitMetrics(`frazil_sql_queries_in_progress{protocol="http"} 2`, `frazil_sql_queries_waiting 1`)
	cancel()
	g.awaitMetrics(`frazil_sql_queries_total{outcome="canceled",protocol="http"} 2`, `frazil_sql_queries_waiting 0`,
		`frazil_sql_queries_in_progress{protocol="http"} 0`)
}
