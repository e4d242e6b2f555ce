//go:build cgo

package test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestLookupsFollowTheSettingsOfAReload(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, compacted)
	b.produce(record("t", `{"a": 1, "b": 2}`, `{"v": "first"}`), record("t", `{"a": 2, "b": 1}`, `{"v": "second"}`))
	g := newGateway(t, b, "tables: {t: {lookup_prefix: [a]}}")
	requireFirst := func(keys ...string) {
		t.Helper()
		for _, key := range keys {
			require.Contains(t, g.lookup("t", key)[0], `"first"`, key)
		}
	}
	requireFirst(`"1:2"`, `{"a": 1}`)

	g.reloadWith("tables: {t: {lookup_prefix: [b]}}")
	requireFirst(`"2:1"`, `{"b": 2}`)

	g.reloadWith("tables: {t: {lookup_prefix: [b], mask: {v: hash}, mask_key: 0123456789abcdef}}")
	g.mustRun("rebuild", "t", "--from", "stored")
	require.Regexp(t, `"v":"[0-9a-f]{16}`, g.lookup("t", `{"b": 2}`)[0])
}

func TestAReaderNeverSeesWhatTheReloadThatAdmitsItMasks(t *testing.T) {
	t.Parallel()
	config := func(anaReads string) string {
		return fmt.Sprintf(`auth: {clients: [{id: ana, secret: s3cret, read: [%s]}, {id: ops, secret: 0ps, admin: true}]}
`, anaReads)
	}
	b := twoTopics(t)
	writePrivate(b)
	g := newGateway(t, b, config("t"))
	ana, ops := g.signIn(), g.token("grant_type=client_credentials&client_id=ops&client_secret=0ps")
	read := func() (int, string) { return g.as(ana, http.MethodGet, "/api/v1/tables/t/changes?follow=false", "") }
	_, body := read()
	require.Contains(t, body, private)
	g.configure(config("payroll"))
	g.mustRun("reload", "--token", ops)

	// The table's runner is not replaced while it obeys a command, which here waits for the broker.
	var isHeld atomic.Bool
	holding, release := context.WithCancel(t.Context())
	defer release()
	b.ControlKey(kmsg.DescribeConfigs.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		isHeld.Store(true)
		b.SleepControl(func() { <-holding.Done() })
		return nil, nil, false
	})
	obeyed := command(t.Context(), "accept-gap", "t", "--url", g.url, "--token", ops)
	require.NoError(t, obeyed.Start())
	eventually(t, "the command waits", isHeld.Load)

	g.configure(config("t") + masked)
	require.NoError(t, g.process.Process.Signal(syscall.SIGHUP))
	eventually(t, "the grant is in force", func() bool {
		code, body := read()
		require.NotContains(t, body, private)
		return code != http.StatusForbidden
	})
	release()
	require.Error(t, obeyed.Wait(), "there is no gap")
}

func TestALoadThatWaitsForABackfillDoesNotOutliveItsToken(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t0", 1, compacted)
	slow := b.slowDown("t0")
	g := newGateway(t, b, "on_backfill: wait\nauth: {token_lifetime: 3s, clients: [{id: ana, secret: s3cret, read: [t0]}]}")
	token := g.signIn()
	var readers waitingReaders
	readers.start("the load", func() (string, error) {
		header := http.Header{"Authorization": {"Bearer " + token}}
		return fetchCounting(t.Context(), g.url+"/v1/namespaces/live/tables/t0", "", header, new(atomic.Int32))
	}, "401", "expired")
	eventually(t, "the token has expired", func() bool {
		code, _ := g.as(token, http.MethodGet, "/api/v1/gateway", "")
		return code == http.StatusUnauthorized
	})
	readers.finish(t, slow)
}

func TestAReadThatWaitsForABackfillLosesItsGrant(t *testing.T) {
	t.Parallel()
	config := func(reads string) string {
		return fmt.Sprintf("on_backfill: wait\nauth: {clients: [{id: ana, secret: s3cret, read: [%s]}]}", reads)
	}
	b, at := newBroker(t), newPorts(t)
	b.topic("t0", 1, compacted)
	slow := b.slowDown("t0")
	g := newGateway(t, b, config("t0"), at.flags()...)
	ana := &opened{g: g, at: at, token: g.signIn()}
	var notices atomic.Int32
	session := connectCounting(t, at.sql, &notices, "password=s3cret")
	conn := ana.dialRedis()
	require.Equal(t, "+OK", redis(t, conn, "AUTH "+ana.token))

	queried, found := make(chan error, 1), make(chan string, 1)
	go func() {
		_, err := session.Exec(t.Context(), "from t0")
		queried <- err
	}()
	go func() {
		_, _ = fmt.Fprint(conn, "GET t0:1\r\n")
		reply := make([]byte, 256)
		n, _ := conn.Read(reply)
		found <- string(reply[:n])
	}()
	eventually(t, "both wait", func() bool {
		_, metrics := g.as(ana.token, http.MethodGet, "/metrics", "")
		return strings.Contains(metrics, `frazil_lookups_in_progress{protocol="redis"} 1`) && notices.Load() > 0
	})

	g.configure(config("other"))
	g.hangUp("msg=reloaded")
	eventually(t, "the query has ended, though the table is not filled", func() bool { return len(queried) > 0 })
	require.ErrorContains(t, <-queried, "42501")
	slow.isReleased.Store(true)
	require.Contains(t, <-found, "-NOPERM")
}
