package test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func (g *gateway) warnings(name string) string {
	g.load("live." + name)
	return strings.Join(g.status(name).Warnings, "\n")
}

func TestAColumnThatTurnsIntoTextIsAWarning(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, compacted)
	b.produce(record("t", "1", `{"n": 1, "price": 1, "geo": {"lat": 1, "zip": 1}}`))
	b.produce(record("t", "2", `{"n": 2, "price": 1.5}`))
	g := newGateway(t, b, "")
	require.Empty(t, g.warnings("t"), "a wider number loses nothing")

	b.produce(record("t", "3", `{"n": "secret", "geo": {"lat": 1.5, "zip": "N1"}}`))
	for range 2 {
		warnings := g.warnings("t")
		require.Contains(t, warnings, `field "n" turned from long into text at offset 2 of partition 0`)
		require.Contains(t, warnings, `field "geo.zip" turned from long into text at offset 2 of partition 0`)
		require.NotContains(t, warnings, "geo.lat")
		g.kill()
		g.start()
	}
	require.Contains(t, g.log(), "field=n from=long to=string partition=0 offset=2")
	require.NotContains(t, g.log(), "secret")

	g.stop()
	g.configure("tables: {t: {columns: {n: string, geo.zip: string}}}")
	g.start()
	require.Empty(t, g.warnings("t"), "a type override says that text is meant")
}

func TestATypeChangeWithinABackfillIsAWarningToo(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, nil)
	b.produce(record("t", "", `{"by": {"ana": 1}}`), record("t", "", `{"by": {"ana": 2}}`), record("t", "", `{"by": {"ana": "x"}}`))
	g := newGateway(t, b, "mask_key: 0123456789abcdef\ntables: {t: {mask: {other: drop}}}")
	warnings := g.warnings("t")
	require.Contains(t, warnings, "at offset 2 of partition 0")
	require.NotContains(t, warnings+g.log(), "ana", "a masked table names no inner field")
}

func TestSettingsThatDoNothingSaySo(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("keyed", 1, compacted)
	b.topic("appended", 1, nil)
	b.numbered("keyed", 1, 1)
	b.numbered("appended", 1, 1)
	g := newGateway(t, b, "retention: 30d\nlog_retention: 1d")
	require.Empty(t, g.warnings("appended"))
	require.Empty(t, g.warnings("keyed"), "a setting for all tables may be meant for the others")

	g.stop()
	g.configure("tables: {keyed: {retention: 1d, name: renamed}, appended: {log_retention: 1d, order_by: n, index: [m]}}")
	g.start()
	for name, settings := range map[string][]string{"keyed": {"retention", "name"}, "appended": {"log_retention", "order_by", "index"}} {
		warnings := g.warnings(name)
		for _, setting := range settings {
			require.Regexp(t, "(?m)^"+setting+" ", warnings)
		}
	}
	require.Contains(t, g.warnings("keyed"), "renamed")
	eventually(t, "the log says so too", func() bool { return strings.Contains(g.log(), "renamed") })

	g.stop()
	g.configure("retention: 30d\ntopics: keyed")
	g.start()
	require.Contains(t, g.warnings("keyed"), "retention", "there is no other table that it could be for")
}
