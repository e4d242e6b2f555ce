package config

import (
	"testing"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/stretchr/testify/require"
)

func parseTable(text string) (Table, error) {
	var t Table
	if err := yaml.UnmarshalWithOptions([]byte(text), &t, yaml.Strict()); err != nil {
		return t, err
	}
	return t, t.checkStartFrom()
}

func TestAPositionIsTakenAsUsersWriteIt(t *testing.T) {
	for _, text := range []string{`[12, 0]`, `["12", 0]`, `{1: 0, 0: 12}`, `{"0": 12, "1": 0}`, `"12, 0"`, "\n    0: 12\n    1: 0"} {
		parsed, err := parseTable("start_from:\n  table: db.orders\n  offsets: " + text)
		require.NoError(t, err, text)
		require.Equal(t, Offsets{12, 0}, parsed.StartFrom.Offsets, text)
	}
	for _, text := range []string{`12`, `[12]`, "\n    0: 12"} {
		parsed, err := parseTable("start_from:\n  table: db.orders\n  offsets: " + text)
		require.NoError(t, err, text)
		require.Equal(t, Offsets{12}, parsed.StartFrom.Offsets, text)
	}
	for _, text := range []string{
		"2026-03-01", "2026-03-01T00:00:00Z", "2026-03-01 00:00", `"2026-03-01 01:00:00.000 +01:00"`, "2026-03-01 00:00:00 utc", "1772323200000",
	} {
		parsed, err := parseTable("start_from:\n  table: db.orders\n  timestamp: " + text)
		require.NoError(t, err, text)
		require.Equal(t, time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC), parsed.StartFrom.Timestamp.Time, text)
	}
}

func TestMistakesInStartFrom(t *testing.T) {
	for text, want := range map[string]string{
		`start_from: {}`: "give either metadata",
		`start_from: {table: a.b, metadata: /v1.metadata.json}`:          "give either metadata",
		`start_from: {table: orders}`:                                    "not a namespace and a name",
		`start_from: {metadata: "s3://old/db/orders"}`:                   "newest metadata file",
		`start_from: {metadata: "hdfs://old/v1.metadata.json"}`:          "give s3://",
		`start_from: {metadata: "s3://a:b@old/v1.metadata.json"}`:        "must not hold a credential",
		`start_from: {metadata: /v1.metadata.json, catalog: "http://c"}`: "it is for table",
		`start_from: {table: a.b, catalog_token: x}`:                     "need catalog",
		`start_from: {table: a.b, catalog: c}`:                           "catalog and catalog_token_url must be URLs",
		`start_from: {table: a.b, offsets: [1], timestamp: 2026-03-01}`:  "not both",
		`start_from: {table: a.b, offsets: [1, -1]}`:                     `"-1" is not an offset`,
		`start_from: {table: a.b, offsets: latest}`:                      `"latest" is not an offset`,
		`start_from: {table: a.b, offsets: []}`:                          "empty",
		`start_from: {table: a.b, offsets: {0: 1, 2: 1}}`:                "partition 1 has none",
		`start_from: {table: a.b, timestamp: 1772323200}`:                "milliseconds (not seconds) since 1970",
		`start_from: {table: a.b, timestamp: 202603011200}`:              "is not a time",
		`start_from: {table: a.b, timestamp: 03/01/2026}`:                "is not a time",
		`{mode: append, start_from: {table: a.b}}`:                       "say where to go on",
		`{merge: first, start_from: {table: a.b}}`:                       "say where to go on",
		`{merge: partial, start_from: {table: a.b}}`:                     "say where to go on",
		`{aggregate: {n: sum}, start_from: {table: a.b}}`:                "say where to go on",
	} {
		_, err := parseTable(text)
		require.ErrorContains(t, err, want, text)
	}
	for _, location := range []string{"s3a://old/v1.metadata.json?region=eu-west-1", "file:/old/v1.gz.metadata.json", "old/v1.metadata.json.gz"} {
		_, err := parseTable(`start_from: {metadata: "` + location + `"}`)
		require.NoError(t, err)
	}
}
