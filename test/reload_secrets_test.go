//go:build cgo

package test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"

	"github.com/frazil-io/frazil/internal/decode/confluent/confluenttest"
	"github.com/frazil-io/frazil/internal/demo/reader"
	"github.com/frazil-io/frazil/internal/status"
)

func rewrite(t *testing.T, path, text string) {
	t.Helper()
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
}

// requireStreamsEnded requires that both streams have ended for the reason, and that the S3 keys read nothing.
func (o *opened) requireStreamsEnded(says string, code codes.Code) {
	t := o.g.t
	t.Helper()
	rest, err := io.ReadAll(o.lines)
	require.NoError(t, err)
	require.Regexp(t, `\{"error":"[^\n]*`+says+`[^\n]*\n$`, string(rest))
	for err == nil {
		_, err = o.batches.Recv()
	}
	require.Equal(t, code, grpcstatus.Code(err))
	_, err = reader.Rows(t.Context(), o.loaded)
	require.ErrorContains(t, err, "403")
}

func requireClosed(t *testing.T, conns ...net.Conn) {
	t.Helper()
	for _, conn := range conns {
		require.NoError(t, conn.SetReadDeadline(time.Now().Add(patience)))
		_, err := io.ReadAll(conn)
		require.NoError(t, err, "the gateway should close the connection")
	}
}

func TestAReloadChangesGrantsAndSecrets(t *testing.T) {
	t.Parallel()
	b, at, anasSecret := twoTopics(t), newPorts(t), tempFile(t, "s3cret")
	config := func(anaReads, opsSecret string) string {
		return fmt.Sprintf(`
auth:
  clients:
    - {id: ana, secret: "${file:%s}", read: [%s], admin: true}
    - {id: bo, secret: b0, read: ["*"]}
    - {id: ops, secret: %s, admin: true}`, anasSecret, anaReads, opsSecret)
	}
	g := newGateway(t, b, config("t, payroll", "0ps"), at.flags()...)
	signIn := func(id, secret string) string {
		return g.token("grant_type=client_credentials&client_id=" + id + "&client_secret=" + secret)
	}
	ana, bo, ops := g.signIn(), signIn("bo", "b0"), signIn("ops", "0ps")
	for token, want := range map[string]int{"": 401, bo: 403, ana: 403, ops: 200} {
		code, _ := g.tryReload(token)
		require.Equal(t, want, code)
	}
	require.Contains(t, g.log(), "event=reload caller=ops")
	lost, kept, others := g.openAll(at, ana, "payroll"), g.openAll(at, ana, "t"), g.openAll(at, bo, "payroll")
	withSecret := lost.dialRedis()
	require.Equal(t, "+OK", redis(t, withSecret, "AUTH ana s3cret"))
	cursor, err := lost.sql.Query(t.Context(), "from payroll, range(1000000000000)")
	require.NoError(t, err)
	require.True(t, cursor.Next())

	// Ana loses one table. All else that she has open goes on.
	g.configure(config("t", "0ps"))
	require.Equal(t, `{"n":1}`, redis(t, withSecret, "GET payroll:1"))
	g.hangUp("msg=reloaded")
	require.Contains(t, redis(t, withSecret, "GET payroll:1"), "-NOPERM")
	require.Equal(t, `{"n":1}`, redis(t, withSecret, "GET t:1"))
	lost.requireStreamsEnded("may not read", codes.PermissionDenied)
	cursor.Close()
	require.ErrorContains(t, cursor.Err(), "42501")
	_, err = lost.sql.Exec(t.Context(), "from payroll")
	require.ErrorContains(t, err, "42501")
	_, err = lost.sql.Exec(t.Context(), "from t")
	require.NoError(t, err)
	kept.requireChange(b, 3)

	g.configure(config("t, payroll", "0ps"))
	g.mustRun("reload", "--token", ops)
	require.Equal(t, `{"n":1}`, redis(t, lost.redis, "GET payroll:1"))

	// Her secret changes, and so does that of the admin who reloads.
	rewrite(t, anasSecret, "r0tated")
	g.configure(config("t, payroll", "n3w"))
	g.mustRun("reload", "--token", ops)
	kept.requireStreamsEnded("secret or provider has changed", codes.Unauthenticated)
	requireClosed(t, withSecret, kept.redis, kept.sql.PgConn().Conn())
	for token, want := range map[string]int{ana: 401, ops: 401, bo: 200, signIn("ana", "r0tated"): 200} {
		code, _ := g.as(token, http.MethodGet, "/api/v1/tables/t", "")
		require.Equal(t, want, code)
	}
	others.requireChange(b, 3)

	// A file without auth does not open the gateway to everyone.
	g.configure("")
	require.Contains(t, g.mustRun("reload", "--client-id", "ops", "--client-secret", "n3w"), "until a restart: auth")
	code, _ := g.as("", http.MethodGet, "/api/v1/tables/t", "")
	require.Equal(t, http.StatusUnauthorized, code)
	require.NotRegexp(t, "s3cret|r0tated", g.log())
}

func TestAReloadChangesTheGrantsOfAProvidersGroups(t *testing.T) {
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
	config := func(reads string) string {
		return fmt.Sprintf("auth: {oidc: {issuer: %q, audience: frazil, groups: {analysts: {read: %s}}}}", issuer.URL, reads)
	}
	at := newPorts(t)
	g := newGateway(t, twoTopics(t), config("t"), at.flags()...)
	token := oidctest.SignIDToken(key, "k", oidc.ES256, fmt.Sprintf(
		`{"iss": %q, "aud": "frazil", "sub": "kim", "exp": %d, "groups": ["analysts"]}`,
		issuer.URL, time.Now().Add(time.Hour).Unix()))
	open := g.openAll(at, token, "t")

	issuer.Close() // the reload keeps the provider's keys
	g.configure(config("payroll"))
	g.hangUp("msg=reloaded")
	open.requireStreamsEnded("may not read", codes.PermissionDenied)
	open = g.openAll(at, token, "payroll")

	g.configure(anaReadsAll)
	g.hangUp("msg=reloaded")
	open.requireStreamsEnded("provider has changed", codes.Unauthenticated)
	requireClosed(t, open.redis, open.sql.PgConn().Conn())
}

func TestAReloadChangesAMaskKey(t *testing.T) {
	t.Parallel()
	const first, second = "the first key, which is long", "the second key, which is longer"
	key := tempFile(t, first)
	config := fmt.Sprintf(`tables: {t: {mask: {email: hash}, mask_key: "${file:%s}"}}`, key)
	b := twoTopics(t)
	b.produce(record("t", "3", `{"n": 3, "email": "ana@example.com"}`))
	g := newGateway(t, b, config)
	requireRows(g, "1", "2", "3")

	rewrite(t, key, second)
	require.Equal(t, []string{"t"}, g.reloadWith(config).Changed)
	g.await("t", status.Settings)
	code, body := g.trySQL("from t")
	require.NotEqual(t, http.StatusOK, code, body)

	rewrite(t, key, first)
	require.Equal(t, []string{"t"}, g.reloadWith(config).Changed)
	g.await("t", "")
	requireRows(g, "1", "2", "3")
}

func TestANewMaskEndsWhatIsOpenOnItsTable(t *testing.T) {
	t.Parallel()
	at := newPorts(t)
	g := newGateway(t, twoTopics(t), "", at.flags()...)
	open := g.openAll(at, "none", "t")
	require.Equal(t, []string{"t"}, g.reloadWith("tables: {t: {mask: {n: drop}, mask_key: a key that is long enough}}").Changed)

	require.Regexp(t, "^-", redis(t, open.redis, "GET t:1"))
	_, err := open.sql.Exec(t.Context(), "from t")
	require.Error(t, err)
	_, err = reader.Rows(t.Context(), open.loaded)
	require.Error(t, err)
	rest, err := io.ReadAll(open.lines)
	require.NoError(t, err)
	require.Contains(t, string(rest), `{"error":`)
	require.Equal(t, `{"n":1}`, redis(t, open.redis, "GET payroll:1"))
}

func TestAReloadChangesKafkasCredentials(t *testing.T) {
	t.Parallel()
	stored := durable(t, t.TempDir())
	brokerFor := func(id identity, user string) *broker {
		b := newBroker(t, append(stored, kfake.EnableSASL(), kfake.TLS(&tls.Config{Certificates: []tls.Certificate{id.Certificate}}),
			kfake.Superuser("PLAIN", "old", "old's password"), kfake.Superuser("PLAIN", "new", "new's password"))...)
		b.producer = b.client(kgo.DialTLSConfig(&tls.Config{RootCAs: id.trusted}),
			kgo.SASL(plain.Auth{User: user, Pass: user + "'s password"}.AsMechanism()))
		return b
	}
	first, second := newIdentity(t, net.IPv4(127, 0, 0, 1)), newIdentity(t, net.IPv4(127, 0, 0, 1))
	b := brokerFor(first, "old")
	b.topic("t", 1, nil)
	b.numbered("t", 1, 1)
	ca, password := tempFile(t, first.cert), tempFile(t, "old's password")
	g := newGateway(t, b, "kafka_user: old", "--kafka-ca", ca, "--kafka-sasl", "PLAIN", "--kafka-password", "${file:"+password+"}")
	requireRows(g, "1")

	rewrite(t, ca, "not a certificate")
	out, _ := g.run("reload")
	require.Contains(t, out, "TLS to Kafka")

	// No new connection could trust this broker, so it is the open ones that bring the record.
	rewrite(t, ca, second.cert)
	rewrite(t, password, "new's password")
	require.Zero(t, g.reloadWith("kafka_user: new"))
	b.numbered("t", 2, 2)
	requireRows(g, "1", "2")

	b.Close()
	b = brokerFor(second, "new")
	var signedInAsOld atomic.Bool
	b.ControlKey(int16(kmsg.SASLAuthenticate), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if strings.Contains(string(request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes), "old") {
			signedInAsOld.Store(true)
		}
		return nil, nil, false
	})
	b.numbered("t", 3, 3)
	eventually(t, "the gateway has connected again", func() bool { return len(g.scan(g.load("live.t"))) == 3 })
	require.False(t, signedInAsOld.Load())
}

func TestAReloadChangesTheCredentialsOfTheRegistryAndTheCatalog(t *testing.T) {
	t.Parallel()
	schemas := &confluenttest.Registry{}
	schemas.Add(oneField("", "t-value", 1, "n", "int"))
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "new" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		schemas.ServeHTTP(w, r)
	}))
	t.Cleanup(registry.Close)
	// This catalog lets its client connect, and then only notes the token of each request.
	var lastToken atomic.Value
	catalog := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		lastToken.Store(r.Header.Get("Authorization"))
		if r.URL.Path != "/v1/config" {
			w.WriteHeader(http.StatusForbidden)
		}
		_, _ = io.WriteString(w, `{"defaults": {}, "overrides": {}}`)
	}))
	t.Cleanup(catalog.Close)
	config := func(secret string) string {
		return fmt.Sprintf("schema_registry: %s\nschema_registry_user: ana\nschema_registry_password: %s\n"+
			"lake_catalog: %s\nlake_catalog_token: %[2]s", registry.URL, secret, catalog.URL)
	}
	b := twoTopics(t)
	b.produce(record("t", "3", framedNumber(1, 3)))
	g := newGateway(t, b, config("old"), newLake(t).flag())
	require.Contains(t, g.await("t", status.Registry).Message, "401")
	g.rows("live.payroll")
	g.run("roll", "payroll")
	require.Equal(t, "Bearer old", lastToken.Load())

	require.Zero(t, g.reloadWith(config("new")))
	g.await("t", "")
	requireRows(g, "1", "2", "3")
	g.run("roll", "payroll")
	require.Equal(t, "Bearer new", lastToken.Load())
}
