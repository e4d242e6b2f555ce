package debezium_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/decode/debezium"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/override"
	"github.com/frazil-io/frazil/internal/decode/plan"
)

func TestGuessType(t *testing.T) {
	for _, c := range []struct{ name, values, want string }{
		{"x", `["DAM=", "AeJA", null, "AA==", "/w=="]`, "decimal(38,2,base64)"},
		{"unitPrice", `["AeJA"]`, "decimal(38,2,base64)"},
		{"x", `[{"scale":2,"value":"DAM="}]`, "decimal"},
		{"x", `["AAECAwQFBgcICQoLDA0ODw=="]`, "binary"},
		{"x", `["2026-01-31T08:15:30.25Z", "2026-01-31T08:15:30+01:00"]`, "timestamptz"},
		{"x", `["2026-01-31T08:15:30"]`, "timestamp"},
		{"x", `["2026-01-31"]`, "date"},
		{"placed", `[20484, 20490]`, "date"},
		{"born", `[-4000, 12]`, "date"},
		{"x", `[1769847330250]`, "timestamp(millis)"},
		{"x", `[1769847330250123]`, "timestamp(micros)"},
		{"created_at", `[0, 1769847330250123456]`, "timestamp(nanos)"},
		{"_source_ts_ms", `[1769847330250]`, "timestamptz(millis)"},
		{"opening_time", `[29730000000]`, "time(micros)"},
		{"holidays", `[[20484], [], [20500, null]]`, "list<date>"},

		{"status", `["paid", "open", "returned"]`, ""},
		{"total", `["12.50"]`, ""},
		{"x", `["DAM=", "not base64"]`, ""},
		{"x", `[3, 20484]`, ""},
		{"day", `[1, 31]`, ""},
		{"order_id", `[20484]`, ""},
		{"tweetId", `[1769847330250123456]`, ""},
		{"x", `[null]`, ""},
	} {
		values, err := json.Append(nil, []byte(c.values), &plan.Scratch{})
		require.NoError(t, err)
		got := debezium.GuessType(c.name, values.Parts())
		if !assert.Equal(t, c.want, got.Type, "%s: %s", c.name, c.values) || got.Type == "" {
			continue
		}
		overrides, err := override.Parse(map[string]string{"v": got.Type})
		require.NoError(t, err)
		for v := range values.Parts() {
			row, err := json.Append(nil, append(v.AppendJSON([]byte(`{"v":`)), '}'), &plan.Scratch{})
			require.NoError(t, err)
			_, err = overrides.Apply(nil, row, override.Context{Scratch: &plan.Scratch{}, BareDebezium: true})
			assert.NoError(t, err, "%s as %s", c.values, got.Type)
		}
	}
}
