package serve_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/auth"
)

// Each client's secret is its id, and then secretEnd.
const secretEnd = "'s secret+/="

var grants = map[string]auth.Grant{
	"ana":  {Read: []string{"ord*"}},
	"bo":   {Read: []string{"payroll"}, Admin: true},
	"root": {Read: []string{"*"}, Admin: true},
	"ops":  {Admin: true},
	"prom": {Monitor: true},
}

func newAuthority(key string, now func() time.Time) *auth.Authority {
	o := auth.Options{Key: []byte(key), Lifetime: time.Hour, Now: now}
	for id, grant := range grants {
		o.Clients = append(o.Clients, auth.Client{ID: id, Secret: id + secretEnd, Grant: grant})
	}
	return auth.New(o)
}

// guarded returns a gateway with authentication, and the path of a data file of orders.
func guarded(t *testing.T) (*gateway, string) {
	g, live := withOneChunk(t)
	g.authority = newAuthority("key", time.Now)
	g.serve(ampleCache, "")
	return g, live + "/data/1.parquet"
}

// credential adds proof of a caller to a request.
type credential func(*http.Request)

func anonymous(*http.Request) {}

func bearer(token string) credential {
	return func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+token) }
}

func basic(id string) credential { return func(r *http.Request) { r.SetBasicAuth(id, id+secretEnd) } }

func unescaped(o *v4.SignerOptions) { o.DisableURIPathEscaping = true }

// signed signs as Amazon's SDK does.
func signed(t *testing.T, keys auth.Keys, at time.Time) credential {
	return func(r *http.Request) {
		r.Header.Set("X-Amz-Content-Sha256", "UNSIGNED-PAYLOAD")
		c := aws.Credentials{AccessKeyID: keys.ID, SecretAccessKey: keys.Secret, SessionToken: keys.SessionToken}
		require.NoError(t, v4.NewSigner().SignHTTP(t.Context(), c, r, "UNSIGNED-PAYLOAD", "s3", "eu-west-1", at, unescaped))
	}
}

// issued returns what the authority gives the client, in the form that a request's route takes.
func issued(t *testing.T, a *auth.Authority, id, table string) credential {
	caller, err := a.Login(t.Context(), netip.Addr{}, id, id+secretEnd)
	require.NoError(t, err)
	token, _, err := a.Token(caller)
	require.NoError(t, err)
	return func(r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/"+bucket) {
			signed(t, a.Vend(caller, table), time.Now())(r)
		} else {
			bearer(token)(r)
		}
	}
}

func (g *gateway) as(who credential, method, path, body string) response {
	request, err := http.NewRequestWithContext(g.tb.Context(), method, g.url+path, strings.NewReader(body))
	require.NoError(g.tb, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	who(request)
	reply, err := http.DefaultClient.Do(request)
	require.NoError(g.tb, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	require.NoError(g.tb, err)
	return response{reply.StatusCode, reply.Header, text}
}

func TestEveryRouteIsGuarded(t *testing.T) {
	g, file := guarded(t)
	strangers := map[string]credential{
		"none":    anonymous,
		"wrong":   issued(t, newAuthority("another key", time.Now), "root", "orders"),
		"expired": issued(t, newAuthority("key", func() time.Time { return time.Now().Add(-time.Hour) }), "root", "orders"),
	}
	forPayroll, root := issued(t, g.authority, "bo", "payroll"), issued(t, g.authority, "root", "orders")
	fill := strings.NewReplacer("{namespace}", "live", "{table}", "orders", "{key...}", strings.TrimPrefix(file, "/"+bucket+"/"), "{$}", "", "{file}", "app.js")
	var open []string
	for _, pattern := range g.routes.Load().Patterns() {
		method, path, hasMethod := strings.Cut(fill.Replace(pattern), " ")
		if !hasMethod {
			method, path = http.MethodGet, method
		}
		require.NotContains(t, path, "{")
		g.log.take()
		if g.as(anonymous, method, path, "").status == http.StatusOK || strings.HasSuffix(path, "/oauth/tokens") {
			open = append(open, pattern)
			continue
		}
		for name, who := range strangers {
			g.log.take()
			r := g.as(who, method, path, "")
			refused := r.status == 401 || r.status == 403 || r.status == 400 && strings.Contains(string(r.body), "ExpiredToken")
			require.True(t, refused, "%s with %s: %d %s", pattern, name, r.status, r.body)
			require.Contains(t, g.log.take(), `event=refused caller=""`, pattern)
		}
		r := g.as(forPayroll, method, path, "")
		if strings.Contains(path, "orders") {
			require.Equal(t, http.StatusForbidden, r.status, pattern)
			// A 400 is for the lack of a body.
			require.LessOrEqual(t, g.as(root, method, path+"?follow=false", "").status, http.StatusBadRequest, pattern)
		} else {
			require.NotContains(t, string(r.body), "orders", pattern)
		}
	}
	require.ElementsMatch(t, []string{"GET /{$}", "GET /console/{file}", "GET /healthz", "GET /readyz", "POST /v1/oauth/tokens"}, open)
}

func TestEachRightGivesOnlyItsOwn(t *testing.T) {
	g, _ := guarded(t)
	for route, allowed := range map[string][]string{
		"GET /v1/namespaces/rejected/tables/ORDERS": {"ana", "root"},
		"GET /v1/namespaces/log/tables":             {"ana", "root"},
		"GET /api/v1/tables":                        {"ana", "root", "ops", "prom"},
		"GET /metrics":                              {"ana", "root", "ops", "prom"},
		"POST /api/v1/tables/orders/rebuild":        {"root", "ops"},
	} {
		method, path, _ := strings.Cut(route, " ")
		for id := range grants {
			r := g.as(basic(id), method, path, "")
			sees := r.status == http.StatusOK && strings.Contains(string(r.body), "orders")
			require.Equal(t, slices.Contains(allowed, id), sees, "%s as %s: %.200s", route, id, r.body)
		}
	}
	g.log.take()
	g.as(basic("ana"), http.MethodGet, liveOrders, "")
	require.Regexp(t, `^[^\n]*event=load caller=ana from=127.0.0.1:\d+ table=live.orders snapshot=3\n$`, g.log.take())
}

func TestTokenRequests(t *testing.T) {
	g, _ := guarded(t)
	const grant = "grant_type=client_credentials&scope=catalog"
	form := grant + "&client_id=ana&client_secret=" + url.QueryEscape("ana"+secretEnd)
	token := func(who credential, query, body string) string {
		r := g.as(who, http.MethodPost, "/v1/oauth/tokens?"+query, body)
		var reply struct {
			Token   string `json:"access_token"`
			Seconds int    `json:"expires_in"`
		}
		require.NoError(t, json.Unmarshal(r.body, &reply))
		require.Equal(t, 3600, reply.Seconds, string(r.body))
		require.Equal(t, http.StatusOK, g.as(bearer(reply.Token), http.MethodGet, liveOrders, "").status)
		return reply.Token
	}
	token(anonymous, form, "")
	token(basic("ana"), "", grant)
	const exchange = "grant_type=urn:ietf:params:oauth:grant-type:token-exchange&subject_token="
	last := token(anonymous, "", exchange+token(anonymous, "", form))

	for body, says := range map[string]string{
		grant: "invalid_client", form + "x": "invalid_client", strings.Replace(form, "=ana&", "=bo&", 1): "invalid_client",
		exchange + last + "x": "invalid_client", "grant_type=password": "unsupported_grant_type",
		form + strings.Repeat("&a=b", 20_000): "too large",
	} {
		require.Contains(t, string(g.as(anonymous, http.MethodPost, "/v1/oauth/tokens", body).body), says)
	}
	log := g.log.take()
	require.NotContains(t, log, "secret+")
	require.NotContains(t, log, last)
}

func TestS3Keys(t *testing.T) {
	g, file := guarded(t)
	var load loadReply
	require.NoError(t, json.Unmarshal(g.as(basic("root"), http.MethodGet, liveOrders, "").body, &load))
	vended := auth.Keys{ID: load.Config["s3.access-key-id"], Secret: load.Config["s3.secret-access-key"], SessionToken: load.Config["s3.session-token"]}
	get := func(who credential, path string) response { return g.as(who, http.MethodGet, path, "") }
	now := time.Now()
	require.Contains(t, string(get(basic("root"), "/"+load.Config["client.refresh-credentials-endpoint"]).body), "s3.session-token-expires-at-ms")

	static := auth.Keys{ID: "ana", Secret: "ana" + secretEnd}
	virtual := func(r *http.Request) {
		r.Host = bucket + ".frazil.example"
		signed(t, static, now)(r)
	}
	presigned := func(at time.Time) credential {
		return func(r *http.Request) {
			r.URL.RawQuery = "X-Amz-Expires=60"
			c := aws.Credentials{AccessKeyID: static.ID, SecretAccessKey: static.Secret}
			target, _, err := v4.NewSigner().PresignHTTP(t.Context(), c, &http.Request{Method: r.Method, URL: r.URL, Header: http.Header{}},
				"UNSIGNED-PAYLOAD", "s3", "us-east-1", at, unescaped)
			require.NoError(t, err)
			_, r.URL.RawQuery, _ = strings.Cut(target, "?")
		}
	}
	for i, r := range []response{
		get(signed(t, vended, now), file), get(signed(t, static, now), file), get(presigned(now), file),
		get(virtual, strings.TrimPrefix(file, "/"+bucket)),
	} {
		require.True(t, strings.HasPrefix(string(r.body), "PAR1"), "%d: %s", i, r.body)
	}

	moved := func(r *http.Request) {
		signed(t, vended, now)(r)
		r.URL.Path = strings.Replace(r.URL.Path, "/live/", "/log/", 1)
	}
	requireS3Error(t, get(moved, file), 403, "SignatureDoesNotMatch", "")
	requireS3Error(t, get(signed(t, auth.Keys{ID: "ana", Secret: "guess"}, now), file), 403, "SignatureDoesNotMatch", "")
	requireS3Error(t, get(signed(t, vended, now.Add(-time.Hour)), file), 403, "RequestTimeTooSkewed", "")
	requireS3Error(t, get(presigned(now.Add(-2*time.Minute)), file), 403, "AccessDenied", "expired")
	requireS3Error(t, get(signed(t, vended, now), strings.Replace(file, "/orders/", "/payroll/", 1)), 403, "AccessDenied", "orders alone")
	require.Equal(t, http.StatusUnauthorized, get(bearer(vended.SessionToken), liveOrders).status)

	// No form of a path under payroll, which these keys may read, leads to orders.
	forPayroll, key := issued(t, g.authority, "root", "payroll"), strings.TrimPrefix(file, "/"+bucket+"/")
	for _, way := range []string{"../", "%2e%2e/", "..%2F", "./../", "x/../../", "/", "..%5C", "%00/../"} {
		r := get(forPayroll, "/"+bucket+"/payroll/"+way+key)
		require.Contains(t, []int{http.StatusForbidden, http.StatusNotFound}, r.status, way)
	}
}

func TestWebPagesCannotReachAnOpenGateway(t *testing.T) {
	g := newGateway(t)
	header := func(name, value string) credential { return func(r *http.Request) { r.Header.Set(name, value) } }
	host := func(name string) credential { return func(r *http.Request) { r.Host = name } }
	for _, route := range []string{"GET " + liveOrders, "POST /api/v1/tables/orders/rebuild", "HEAD /" + bucket} {
		method, path, _ := strings.Cut(route, " ")
		for i, page := range []credential{
			host("rebound.example:8181"), host("localhost.rebound.example"), host(bucket + ".rebound.example"),
			header("Origin", "https://page.example"), header("Origin", "null"), header("Sec-Fetch-Site", "cross-site"),
			header("Sec-Fetch-Site", "same-site"), header("Referer", "http://page.example/"),
		} {
			require.Contains(t, []int{http.StatusForbidden, http.StatusMethodNotAllowed}, g.as(page, method, path, "").status, "%s, page %d", route, i)
		}
		for i, own := range []credential{host("LOCALHOST:8181"), host("[::1]:8181"), header("Origin", g.url), header("Sec-Fetch-Site", "none")} {
			require.Equal(t, http.StatusOK, g.as(own, method, path, "").status, "%s, own %d", route, i)
		}
	}
}

func TestLimitsRefuseAtOnce(t *testing.T) {
	g := newGateway(t)
	requireFailure(t, g.as(anonymous, http.MethodPost, liveOrders+"/metrics", strings.Repeat(" ", 1<<20+1)), 413, "BadRequestException", "limit")

	var arrived, loads sync.WaitGroup
	release := make(chan struct{})
	g.barrier = func() {
		arrived.Done()
		<-release
	}
	for range maxWaitingLoads / 2 {
		arrived.Add(1)
		loads.Go(func() {
			if r, err := fetch(http.MethodGet, g.url+liveOrders); err != nil || r.status != http.StatusOK {
				t.Error(fmt.Sprint(r.status, err))
			}
		})
	}
	arrived.Wait()
	r := g.get(liveOrders)
	other := g.get("/v1/namespaces/live/tables/other")
	close(release)
	loads.Wait()
	requireFailure(t, r, 503, "ServiceUnavailableException", "too many loads")
	require.Equal(t, "1", r.header.Get("Retry-After"))
	require.Equal(t, http.StatusNotFound, other.status)
}
