package config

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheBrokersMayComeFromAPropertiesFile(t *testing.T) {
	k := Kafka{KafkaConfig: filepath.Join(t.TempDir(), "client.properties")}
	require.NoError(t, os.WriteFile(k.KafkaConfig, []byte("bootstrap.servers=SSL://127.0.0.1:1"), 0o600))
	require.NoError(t, k.check())
	require.Equal(t, []string{"127.0.0.1:1"}, k.KafkaSettings().Brokers)
}
