package test

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/frazil-io/frazil/internal/status"
)

const kafkaPassword = `p"a ss;$word`

// serveOnce runs a gateway that should fail to start, and returns why.
func serveOnce(t *testing.T, b *broker, args ...string) string {
	t.Helper()
	out, code := run(t, append([]string{"serve", "--brokers", b.address(), "--listen", "127.0.0.1:0"}, args...)...)
	require.Equal(t, 1, code, out)
	require.Equal(t, 1, strings.Count(out, "\n"), out)
	return out
}

func TestKafkaSASLOverTLS(t *testing.T) {
	t.Parallel()
	id := newIdentity(t, net.IPv4(127, 0, 0, 1))
	options := []kfake.Opt{kfake.EnableSASL(), kfake.TLS(&tls.Config{Certificates: []tls.Certificate{id.Certificate}})}
	mechanisms := []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}
	for _, mechanism := range mechanisms {
		options = append(options, kfake.Superuser(mechanism, "ana", kafkaPassword))
	}
	b := newBroker(t, options...)
	b.topic("t", 1, nil)
	b.producer = b.client(kgo.DialTLSConfig(&tls.Config{RootCAs: id.trusted}), kgo.SASL(plain.Auth{User: "ana", Pass: kafkaPassword}.AsMechanism()))
	b.numbered("t", 1, 1)

	ca := tempFile(t, id.cert)
	for _, mechanism := range mechanisms {
		requireRows(newGateway(t, b, "", "--kafka-ca", ca, "--kafka-sasl", strings.ToLower(mechanism),
			"--kafka-user", "ana", "--kafka-password", "${file:"+tempFile(t, kafkaPassword+"\n")+"}"), "1")
	}
	java := "\ufeff# for the console consumer\r\ngroup.id=x\r\nsecurity.protocol = sasl_ssl\r\nsasl.mechanism=SCRAM-SHA-512 \r\n" +
		"sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \\\r\n" +
		`  username='ana' password="p\\"a ss;$word";` + "\r\nssl.truststore.type=PEM\r\n" +
		"ssl.truststore.certificates=" + strings.ReplaceAll(strings.TrimSpace(id.cert), "\n", " \\\r\n  ") + "\r\n"
	librdkafka := "security.protocol=SASL_SSL\nsasl.mechanisms=PLAIN\nsasl.username=ana\nsasl.password=" + kafkaPassword + "\nssl.ca.location=" + ca
	for _, file := range []string{java, librdkafka} {
		requireRows(newGateway(t, b, "", "--kafka-config", tempFile(t, file)), "1")
	}

	out := serveOnce(t, b, "--kafka-config", tempFile(t, librdkafka), "--kafka-password", "not-the-password")
	require.Contains(t, out, "password")
	require.NotContains(t, out, "not-the-password")
	require.Contains(t, serveOnce(t, b, "--kafka-tls"), "--kafka-ca")
	require.Contains(t, serveOnce(t, b), "TLS")
	keystore := "security.protocol=SSL\nssl.truststore.location=" + tempFile(t, "\xfe\xed\xfe\xed\x00\x00\x00\x02")
	require.Contains(t, serveOnce(t, b, "--kafka-config", tempFile(t, keystore)), "Java keystore")
	require.Contains(t, serveOnce(t, b, "--kafka-config", tempFile(t, "security.protocol=SASL_SSL")), `"GSSAPI" is not one of`)
}

func TestKafkaMutualTLS(t *testing.T) {
	t.Parallel()
	server, client := newIdentity(t, net.IPv4(127, 0, 0, 2)), newIdentity(t, net.IPv4(127, 0, 0, 1))
	b := newBroker(t, kfake.TLS(&tls.Config{
		Certificates: []tls.Certificate{server.Certificate}, ClientCAs: client.trusted, ClientAuth: tls.RequireAndVerifyClientCert,
	}))
	b.topic("t", 1, nil)
	file := func(ca, more string) string {
		return tempFile(t, fmt.Sprintf("security.protocol=SSL\nssl.truststore.location=%s\nssl.keystore.location=%s\nssl.key.password=open sesame\n%s",
			tempFile(t, ca), tempFile(t, client.encryptedKey+client.cert), more))
	}
	const anyHost = "ssl.endpoint.identification.algorithm="
	requireRows(newGateway(t, b, "", "--kafka-config", file(server.cert, anyHost)))
	require.Contains(t, serveOnce(t, b, "--kafka-config", file(server.cert, "")), "not 127.0.0.1")
	require.Contains(t, serveOnce(t, b, "--kafka-config", file(client.cert, anyHost)), "unknown authority")
}

func TestKafkaOAuthBearer(t *testing.T) {
	t.Parallel()
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if id, secret, _ := r.BasicAuth(); id != "ana" || secret != "s3cret" || r.FormValue("scope") != "kafka" {
			http.Error(w, "no client with the secret "+r.FormValue("client_secret"), http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprint(w, `{"access_token": "issued", "token_type": "bearer", "expires_in": 600}`)
	}))
	defer issuer.Close()

	// The broker for tests has no such mechanism, so these two answers stand in for it.
	b := newBroker(t)
	b.topic("t", 1, nil)
	b.ControlKey(int16(kmsg.SASLHandshake), func(request kmsg.Request) (kmsg.Response, error, bool) {
		b.KeepControl()
		return request.ResponseKind(), nil, true
	})
	b.ControlKey(int16(kmsg.SASLAuthenticate), func(request kmsg.Request) (kmsg.Response, error, bool) {
		b.KeepControl()
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		if string(request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes) != "n,,\x01auth=Bearer issued\x01cluster=one\x01\x01" {
			response.ErrorCode = kerr.SaslAuthenticationFailed.Code
		}
		return response, nil, true
	})
	file := func(options string) string {
		return tempFile(t, "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url="+issuer.URL+
			"\nsasl.jaas.config=OAuthBearerLoginModule required clientId='ana' scope='kafka' "+options+";")
	}
	requireRows(newGateway(t, b, "", "--kafka-config", file("clientSecret='s3cret' extension_cluster='one'")))
	require.Contains(t, serveOnce(t, b, "--kafka-config", file("clientSecret='s3cret'")), "SASL_AUTHENTICATION_FAILED")
	out := serveOnce(t, b, "--kafka-config", file("clientSecret='mistaken'"))
	require.Contains(t, out, "401")
	require.NotContains(t, out, "mistaken")
}

func TestMissingKafkaRightsAreNamed(t *testing.T) {
	t.Parallel()
	allow := func(topic string, operation kmsg.ACLOperation) kfake.ACL {
		return kfake.ACL{Resource: kmsg.ACLResourceTypeTopic, Name: topic, Pattern: kmsg.ACLResourcePatternTypeLiteral, Operation: operation, Allow: true}
	}
	b := newBroker(t, kfake.EnableSASL(), kfake.EnableACLs(), kfake.Superuser("PLAIN", "root", "root"), kfake.User("PLAIN", "ana", "ana",
		allow("t", kmsg.ACLOperationRead), allow("t", kmsg.ACLOperationDescribeConfigs),
		allow("unread", kmsg.ACLOperationDescribe), allow("unread", kmsg.ACLOperationDescribeConfigs),
		allow("unsure", kmsg.ACLOperationRead), allow("told", kmsg.ACLOperationRead)))
	b.producer = b.client(kgo.SASL(plain.Auth{User: "root", Pass: "root"}.AsMechanism()))
	for _, topic := range []string{"t", "unread", "unsure", "told", "unseen"} {
		b.topic(topic, 1, compacted)
		b.numbered(topic, 1, 1)
	}
	g := newGateway(t, b, "tables: {told: {mode: keyed}}", "--kafka-sasl", "PLAIN", "--kafka-user", "ana", "--kafka-password", "ana")
	requireRows(g, "1")
	require.Len(t, g.rows("live.told"), 1)
	require.Contains(t, g.await("unread", status.Denied).Message, "the right Read on topic unread")
	require.Contains(t, g.await("unsure", status.Denied).Message, "the right DescribeConfigs on topic unsure")
	_, body := g.get("/v1/namespaces/live/tables/unseen")
	require.Contains(t, body, "the right Describe on topic unseen")
}
