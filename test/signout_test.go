//go:build cgo

package test

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/iceberg-go/catalog/rest"
	"github.com/apache/iceberg-go/table"
	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	grpcstatus "google.golang.org/grpc/status"

	"github.com/frazil-io/frazil/internal/demo/reader"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/porttest"
)

const anaReadsAll = `auth: {clients: [{id: ana, secret: s3cret, read: ["*"]}]}`

// with starts a request with a bearer token. The test closes the answer.
func (g *gateway) with(token, method, path, body string) *http.Response {
	g.t.Helper()
	request, err := http.NewRequestWithContext(g.t.Context(), method, g.url+path, strings.NewReader(body))
	require.NoError(g.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := http.DefaultClient.Do(request)
	require.NoError(g.t, err)
	return response
}

func (g *gateway) as(token, method, path, body string) (int, string) {
	g.t.Helper()
	response := g.with(token, method, path, body)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(g.t, err)
	return response.StatusCode, string(text)
}

const renewal = "grant_type=urn:ietf:params:oauth:grant-type:token-exchange&subject_token="

func (g *gateway) token(form string) string {
	g.t.Helper()
	code, body := g.as("", http.MethodPost, "/v1/oauth/tokens", form)
	require.Equal(g.t, http.StatusOK, code, body)
	var answer struct {
		Token string `json:"access_token"`
	}
	require.NoError(g.t, json.Unmarshal([]byte(body), &answer))
	return answer.Token
}

func (g *gateway) signIn() string {
	return g.token("grant_type=client_credentials&client_id=ana&client_secret=s3cret")
}

func (g *gateway) signOut(token string) {
	g.t.Helper()
	code, body := g.as(token, http.MethodPost, "/api/v1/sign-out", "")
	require.Equal(g.t, http.StatusOK, code, body)
	require.JSONEq(g.t, `{"ended": true}`, body)
}

func (g *gateway) takes(token string) bool {
	g.t.Helper()
	code, body := g.as(token, http.MethodGet, "/api/v1/gateway", "")
	if code != http.StatusOK {
		require.Equal(g.t, http.StatusUnauthorized, code)
		require.Contains(g.t, body, "signed out")
	}
	return code == http.StatusOK
}

// ports are the addresses of a gateway's other protocols.
type ports struct{ redis, flight, sql string }

func newPorts(t *testing.T) ports {
	return ports{porttest.Reserve(t), porttest.Reserve(t), porttest.Reserve(t)}
}

func (p ports) flags() []string {
	return []string{"--redis-listen", p.redis, "--flight-listen", p.flight, "--sql-listen", p.sql}
}

// opened is all that can be open under one token.
type opened struct {
	g           *gateway
	at          ports
	token, name string

	loaded  *table.Table
	lines   *bufio.Reader
	flights flight.Client
	batches flight.FlightService_DoGetClient
	redis   net.Conn
	sql     *pgx.Conn
}

func (g *gateway) openAll(at ports, token, name string) *opened {
	t, o := g.t, &opened{g: g, at: at, token: token, name: name}
	o.loaded = g.load("live."+name, rest.WithOAuthToken(token))
	response := g.with(token, http.MethodGet, "/api/v1/tables/"+name+"/changes", "")
	t.Cleanup(func() { _ = response.Body.Close() })
	o.lines = bufio.NewReader(response.Body)

	var err error
	o.flights, err = flight.NewClientWithMiddleware(at.flight, nil, nil,
		grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() { _ = o.flights.Close() })
	o.batches = o.doGet()
	o.redis = o.dialRedis()
	require.Equal(t, "+OK", redis(t, o.redis, "AUTH "+token))
	o.sql, err = o.dialSQL()
	require.NoError(t, err)
	t.Cleanup(func() { _ = o.sql.Close(t.Context()) })
	o.requireWorking()
	return o
}

func (o *opened) doGet() flight.FlightService_DoGetClient {
	ctx := metadata.AppendToOutgoingContext(o.g.t.Context(), "authorization", "Bearer "+o.token)
	batches, err := o.flights.DoGet(ctx, &flight.Ticket{Ticket: []byte(o.name)})
	require.NoError(o.g.t, err)
	return batches
}

func (o *opened) dialRedis() net.Conn {
	conn, err := net.Dial("tcp", o.at.redis)
	require.NoError(o.g.t, err)
	o.g.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (o *opened) dialSQL() (*pgx.Conn, error) {
	return pgx.Connect(o.g.t.Context(), "postgres://token:"+o.token+"@"+o.at.sql+"/frazil?sslmode=disable")
}

func (o *opened) requireWorking() {
	t := o.g.t
	require.Len(t, o.g.scan(o.loaded), 2)
	line, err := o.lines.ReadString('\n')
	require.NoError(t, err)
	require.NotContains(t, line, "error")
	_, err = o.batches.Recv()
	require.NoError(t, err)
	require.Equal(t, `{"n":1}`, redis(t, o.redis, "GET "+o.name+":1"))
	require.NoError(t, o.sql.Ping(t.Context()))
}

// requireEnded requires that what was open has ended, and that nothing opens again.
func (o *opened) requireEnded() {
	t := o.g.t
	require.False(t, o.g.takes(o.token))
	code, _ := o.g.as("", http.MethodPost, "/v1/oauth/tokens", renewal+o.token)
	require.Equal(t, http.StatusUnauthorized, code)
	_, err := reader.Rows(t.Context(), o.loaded)
	require.ErrorContains(t, err, "signed out")

	rest, err := io.ReadAll(o.lines)
	require.NoError(t, err)
	require.Regexp(t, `\{"error":"[^\n]*signed out[^\n]*\n$`, string(rest))
	for _, batches := range []flight.FlightService_DoGetClient{o.batches, o.doGet()} {
		for err = nil; err == nil; {
			_, err = batches.Recv()
		}
		require.Equal(t, codes.Unauthenticated, grpcstatus.Code(err))
	}

	for _, conn := range []net.Conn{o.redis, o.sql.PgConn().Conn()} {
		require.NoError(t, conn.SetReadDeadline(time.Now().Add(patience)))
		_, err = io.ReadAll(conn)
		require.NoError(t, err, "the gateway should close the connection")
	}
	require.Contains(t, redis(t, o.dialRedis(), "AUTH "+o.token), "signed out")
	_, err = o.dialSQL()
	require.ErrorContains(t, err, "signed out")
}

func TestSigningOutEndsASessionOnEveryProtocol(t *testing.T) {
	t.Parallel()
	at := newPorts(t)
	g := newGateway(t, twoTopics(t), anaReadsAll, at.flags()...)
	first, other := g.signIn(), g.signIn()
	time.Sleep(time.Second) // or the renewed token would be the same text
	renewed := g.token(renewal + first)
	require.NotEqual(t, first, renewed)
	ending, lasting := g.openAll(at, first, "t"), g.openAll(at, other, "t")

	// A connection belongs to the last client that signed in on it.
	reused := ending.dialRedis()
	require.Equal(t, "+OK", redis(t, reused, "AUTH "+first))
	require.Equal(t, "+OK", redis(t, reused, "AUTH "+other))

	endless := g.with(first, http.MethodPost, "/api/v1/sql", `{"sql": "from range(1000000000000)"}`)
	defer endless.Body.Close()
	require.Equal(t, http.StatusOK, endless.StatusCode)

	g.signOut(renewed)
	ending.requireEnded()
	const moreThanBuffers = 64 << 20
	read, _ := io.CopyN(io.Discard, endless.Body, moreThanBuffers)
	require.Less(t, read, int64(moreThanBuffers), "the query should end")
	lasting.requireWorking()
	require.Equal(t, "+PONG", redis(t, reused, "PING"))
	require.Contains(t, g.log(), "event=sign-out caller=ana")

	g.kill()
	g.start()
	require.False(t, g.takes(first) || g.takes(renewed))
	require.True(t, g.takes(other))
}

func TestSigningOutEndsOneTokenOfAProvider(t *testing.T) {
	t.Parallel()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	provider := &oidctest.Server{
		PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: oidc.ES256}},
		Algorithms: []string{oidc.ES256},
	}
	issuer := httptest.NewServer(provider)
	defer issuer.Close()
	provider.SetIssuer(issuer.URL)
	at, expires := newPorts(t), time.Now().Add(time.Hour).Unix()
	config := fmt.Sprintf("auth: {oidc: {issuer: %q, audience: frazil, groups: {analysts: {read: t}}}}", issuer.URL)
	g := newGateway(t, twoTopics(t), config, at.flags()...)
	sign := func(id string) string {
		return oidctest.SignIDToken(key, "k", oidc.ES256, fmt.Sprintf(
			`{"iss": %q, "aud": "frazil", "sub": "kim", "exp": %d, "groups": ["analysts"], "jti": %q}`,
			issuer.URL, expires, id))
	}
	token, signedAgain := sign("one"), sign("one") // each signature is another
	require.NotEqual(t, token, signedAgain)
	open := g.openAll(at, token, "t")

	g.signOut(token)
	open.requireEnded()
	require.False(t, g.takes(signedAgain))
	require.True(t, g.takes(sign("two")))
}

func TestASignOutReachesEveryNode(t *testing.T) {
	t.Parallel()
	c, at := newCluster(t, 2), newPorts(t)
	for _, name := range c.tables {
		c.broker.numbered(name, 1, 2)
	}
	a, b := c.add(anaReadsAll, at.flags()...), c.add(anaReadsAll)
	lasting := a.signIn()
	settle := func() {
		eventually(t, "each node has a table", func() bool {
			var all status.Tables
			_, body := a.as(lasting, http.MethodGet, "/api/v1/tables", "")
			require.NoError(t, json.Unmarshal([]byte(body), &all))
			return len(all.Nodes) == 2 && len(all.Nodes[0].Tables) == 1 && strings.Count(body, `"state":"live"`) == 2
		})
	}
	settle()

	// One table is this node's, and the other is passed on.
	told := a.signIn()
	open := []*opened{a.openAll(at, told, "t0"), a.openAll(at, told, "t1")}
	b.signOut(told)
	for _, o := range open {
		o.requireEnded()
	}

	// Without the lake, a node that was frozen hears from the other.
	stored := c.lake.path("_frazil", "signouts")
	require.NoError(t, os.Rename(stored, stored+".away"))
	require.NoError(t, os.WriteFile(stored, nil, 0o600))
	frozen := a.signIn()
	require.NoError(t, b.process.Process.Signal(syscall.SIGSTOP))
	code, body := a.as(frozen, http.MethodPost, "/api/v1/sign-out", "")
	require.NoError(t, b.process.Process.Signal(syscall.SIGCONT))
	require.Equal(t, http.StatusServiceUnavailable, code, body)
	require.False(t, a.takes(frozen))
	eventually(t, "the other node has heard", func() bool { return !b.takes(frozen) })

	// The lake gets what it missed, and loses what has expired.
	require.NoError(t, os.Remove(stored))
	require.NoError(t, os.Rename(stored+".away", stored))
	expired := filepath.Join(stored, "0000000000000001-0000000000000001-1000")
	require.NoError(t, os.WriteFile(expired, nil, 0o600))
	eventually(t, "the lake has both sign-outs", func() bool {
		entries, _ := os.ReadDir(stored)
		_, err := os.Stat(expired)
		return len(entries) == 2 && err != nil
	})

	// A node that was down, and a new one, know from their first request, with no other to ask.
	b.kill()
	missed := a.signIn()
	a.signOut(missed)
	a.kill()
	requireKnown := func(g *gateway) {
		require.False(t, g.takes(told) || g.takes(frozen) || g.takes(missed))
		require.True(t, g.takes(lasting))
		g.kill()
	}
	b.start()
	requireKnown(b)
	requireKnown(c.add(anaReadsAll))
}
