package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/frazil-io/frazil/internal/decode/confluent/confluenttest"
)

// oneField returns an Avro record with one field.
func oneField(context, subject string, id int, field, kind string) confluenttest.Entry {
	text := fmt.Sprintf(`{"type":"record","name":"R","fields":[{"name":%q,"type":%q}]}`, field, kind)
	return confluenttest.Entry{Context: context, Subject: subject, ID: id, Schema: sr.Schema{Schema: text}}
}

// framedNumber returns such a record with a number below 64.
func framedNumber(id, n byte) string { return string([]byte{0, 0, 0, 0, id, 2 * n}) }

func TestARegistryThatLagsRejectsNothingAndSplitsNoKey(t *testing.T) {
	t.Parallel()
	registry := &confluenttest.Registry{}
	registry.Add(oneField("", "t-key", 1, "id", "int"), oneField("", "t-value", 2, "n", "int"))
	// The node learns of each new schema only after it has denied it several times.
	late := map[string]confluenttest.Entry{
		"3": oneField("", "t-key", 3, "id", "long"),
		"4": oneField("", "t-value", 4, "n", "long"),
	}
	denials := map[string]*atomic.Int64{"3": {}, "4": {}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id := strings.TrimPrefix(r.URL.Path, "/schemas/ids/")
		if denials[id] != nil && denials[id].Add(1) == 11 {
			registry.Add(late[id])
		}
		registry.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)

	b := newBroker(t)
	b.topic("t", 1, map[string]string{"cleanup.policy": "compact"})
	b.produce(record("t", framedNumber(1, 7), framedNumber(2, 1)), record("t", framedNumber(1, 8), framedNumber(2, 1)))
	g := newGateway(t, b, "", "--schema-registry", server.URL)
	require.Len(t, g.rows("live.t"), 2)
	b.produce(record("t", framedNumber(3, 8), ""), record("t", framedNumber(3, 7), framedNumber(4, 2)))
	requireColumns(t, g.rows("live.t"), "id n", `[7,2]`)
	require.Empty(t, g.rows("rejected.t"))
	require.Greater(t, denials["4"].Load(), int64(10))
}

func TestOneSchemaIDInTwoContexts(t *testing.T) {
	t.Parallel()
	registry := &confluenttest.Registry{}
	registry.Add(
		oneField("", "plain-value", 1, "plain", "int"), oneField(":.team:", "linked-value", 1, "linked", "int"),
		oneField("", "shop.Order", 2, "by_name", "int"))
	server := httptest.NewServer(registry)
	t.Cleanup(server.Close)
	b := newBroker(t)
	ids := map[string]byte{"plain": 1, "linked": 1, "by_name": 2}
	for topic, id := range ids {
		b.topic(topic, 1, nil)
		b.produce(record(topic, "", framedNumber(id, 5)))
	}
	g := newGateway(t, b, "", "--schema-registry", server.URL)
	for topic := range ids {
		requireColumns(t, g.rows("live."+topic), topic, `[5]`)
	}
	g.mustRun("verify", "linked")
}
