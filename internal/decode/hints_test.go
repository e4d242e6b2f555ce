package decode_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/decode/serde"
)

func TestAWindowThatTheSettingsMissIsAWarning(t *testing.T) {
	at := bigEndian(1_767_225_600_000)
	for _, c := range []struct{ window, key, want string }{
		{"", "alice" + at, "set key_window to time or session"},
		{"time", "alice" + at + at, "set key_window: session"},
		{"time", "alice" + at, ""},
		{"", at, ""},
		{"", bigEndian(1) + bigEndian(2), ""},
	} {
		m := newModel(t, decode.Options{Compacted: true, Settings: serde.Settings{KeyWindow: c.window}})
		m.feed(records(c.key + ` => {"n":1}`))
		got := strings.Join(m.decoder.Warnings(m.state), "")
		require.Contains(t, got, c.want, "%q", c.key)
		require.Equal(t, c.want == "", got == "", "%q: %s", c.key, got)
	}
}

func TestANearMissInTheSettingsIsNamed(t *testing.T) {
	for format, want := range map[string]string{"gzip": "compression: gzip", "canal-json": "envelope: canal"} {
		_, err := decode.New(decode.Options{Settings: serde.Settings{Format: format}})
		require.ErrorContains(t, err, want)
	}
	play(t, []scenario{
		{name: "letter case", options: byID, records: lines{`{"ID":1}`}, rejected: lines{`It has "ID"`}},
		{
			name: "a window", options: decode.Options{Settings: serde.Settings{KeyFormat: "long"}},
			records: lines{bigEndian(1) + bigEndian(1_767_225_600_000) + ` => {}`}, rejected: lines{"set key_window"},
		},
		{
			name: "another envelope", options: decode.Options{Envelope: "cockroachdb"},
			records: lines{row("c", 1, `"n":1`)}, rejected: lines{"envelope: debezium"},
		},
	})
}
