package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"
)

func settingsOf[T any]() (names []string) {
	for _, f := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		if f.IsExported() && !f.Anonymous {
			names = append(names, f.Tag.Get("yaml"))
		}
	}
	return names
}

func TestEverySettingSaysWhetherAReloadAppliesIt(t *testing.T) {
	classified := slices.Concat(
		settingsOf[Defaults](), reloadable, needRestart, kafkaCredentials, registryCredentials, catalogCredentials)
	require.ElementsMatch(t, settingsOf[Config](), classified, "add a new setting to one of the lists in reload.go")
}

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func checked(t *testing.T, text string) *Config {
	t.Helper()
	c := &Config{}
	require.NoError(t, kong.ApplyDefaults(c))
	require.NoError(t, c.Read(writeFile(t, filepath.Join(t.TempDir(), "frazil.yaml"), text)))
	if c.KafkaConfig == "" && c.Brokers == nil {
		c.Brokers = List{"a:9092"}
	}
	require.NoError(t, c.Check())
	return c
}

func TestWhatNeedsARestart(t *testing.T) {
	const (
		sasl    = "kafka_sasl: PLAIN\nkafka_user: ana\n"
		catalog = "lake: file:///lake\nlake_catalog: http://"
		withAna = "auth: {clients: [{id: ana, secret: one}]}"
	)
	for _, c := range []struct {
		before, after string
		want          []string
	}{
		{"", "topics: a\nhistory: 2h\nlog_level: debug\ntables: {a: {mode: keyed}}", nil},
		{"memory_limit: 1GiB\nhosts: []", "memory_limit: 1024 MiB", nil},
		{"memory_limit: 1GiB", "sql_timeout: 5s", []string{"memory_limit", "sql_timeout"}},
		{withAna, "auth: {clients: [{id: bo, secret: two}]}", nil},
		{withAna, "", []string{"auth"}},
		{"", withAna, []string{"auth"}},
		{sasl + "kafka_password: one", sasl + "kafka_password: two\nkafka_rack: r", []string{"kafka_rack"}},
		{sasl + "kafka_password: one", sasl + "kafka_password: two\nbrokers: b:1", []string{"brokers", "kafka_password"}},
		{"", "kafka_ca: ca.pem", []string{"kafka_ca"}}, // it would turn TLS on
		{"schema_registry: http://u:one@r", "schema_registry: http://u:two@r", nil},
		{
			"schema_registry: http://r", "schema_registry: http://s\nschema_registry_token: x",
			[]string{"schema_registry", "schema_registry_token"},
		},
		{catalog + "c", catalog + "c\nlake_catalog_token: x", nil},
		{catalog + "c", catalog + "d\nlake_catalog_token: x", []string{"lake_catalog", "lake_catalog_token"}},
	} {
		running := checked(t, c.before)
		for range 2 { // the next reload names the same settings
			next := checked(t, c.after)
			require.Equal(t, c.want, next.DeferRestartOnly(running), c.after)
			require.Equal(t, running.MemoryLimit, next.MemoryLimit)
			require.Equal(t, running.Auth == nil, next.Auth == nil)
			running = next
		}
		require.Empty(t, checked(t, c.before).DeferRestartOnly(running), "the change is undone")
	}
}

func TestAPropertiesFileIsReloadedInPart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "client.properties")
	with := func(broker, password string) *Config {
		writeFile(t, path, "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.username=ana\n"+
			"bootstrap.servers="+broker+"\nsasl.password="+password)
		return checked(t, "kafka_config: "+path)
	}
	running, rotated, moved := with("a:1", "one"), with("a:1", "two"), with("b:1", "three")
	require.Empty(t, rotated.DeferRestartOnly(running))
	require.Equal(t, "two", rotated.KafkaSettings().Login.Password)
	require.Equal(t, []string{"kafka_config"}, moved.DeferRestartOnly(rotated))
	require.Equal(t, rotated.KafkaSettings(), moved.KafkaSettings())
}

func TestARevisionCoversEveryTableSetting(t *testing.T) {
	seen := map[string]bool{digest(Table{}): true}
	for _, f := range reflect.VisibleFields(reflect.TypeFor[Table]()) {
		if !f.IsExported() || f.Anonymous {
			continue
		}
		var table Table
		switch v := reflect.ValueOf(&table).Elem().FieldByIndex(f.Index); v.Kind() {
		case reflect.String:
			v.SetString("x")
		case reflect.Bool:
			v.SetBool(true)
		case reflect.Slice:
			v.Set(reflect.MakeSlice(f.Type, 1, 1))
		case reflect.Map:
			v.Set(reflect.ValueOf(map[string]string{"a": "b"}))
		case reflect.Pointer:
			v.Set(reflect.New(f.Type.Elem()))
		default:
			v.SetInt(1)
		}
		require.False(t, seen[digest(table)], f.Name)
		seen[digest(table)] = true
	}
}

func TestARevisionChangesWithFilesOnlyAtAReload(t *testing.T) {
	secret, avro := filepath.Join(t.TempDir(), "secret"), filepath.Join(t.TempDir(), "a.avsc")
	const key, otherKey = "a key with ${NOT_A_VARIABLE} in it", "another key that is long enough"
	writeFile(t, secret, key)
	writeFile(t, avro, `{"type": "record", "name": "A", "fields": []}`)
	text := fmt.Sprintf(`
mask_key: "${file:%s}"
tables:
  masked: {mask: {a: hash}, mask_key: "${file:%[1]s}"}
  inherits: {mask: {a: hash}}
  block:
    mask: {a: hash}
    mask_key: |
      ${file:%[1]s}
  bare: {schema_files: [%s]}
  plain: {history: 3h}`, secret, avro)
	topics := []string{"masked", "inherits", "block", "bare", "plain"}
	running, revisions := checked(t, text), map[string]string{}
	for _, topic := range topics {
		revisions[topic] = running.Revision(topic)
	}
	changedIn := func(c *Config) []string {
		return slices.DeleteFunc(slices.Clone(topics), func(topic string) bool { return c.Revision(topic) == revisions[topic] })
	}
	require.Empty(t, changedIn(checked(t, "# a comment\n"+text)))
	require.Equal(t, topics[:4], changedIn(checked(t, "history: 2h"+text)))

	writeFile(t, secret, otherKey)
	require.Equal(t, topics[:3], changedIn(checked(t, text)))
	writeFile(t, avro, `{"type": "record", "name": "B", "fields": []}`)
	require.Equal(t, topics[:4], changedIn(checked(t, text)))

	require.NoError(t, os.Remove(secret))
	require.Empty(t, changedIn(running))
	for _, topic := range topics[:3] {
		require.Equal(t, key, running.Table(topic).MaskKey.Reveal())
	}
}
