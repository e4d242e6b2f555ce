package gateway

import (
	"context"
	"net"

	"github.com/frazil-io/frazil/internal/cluster"
	"github.com/frazil-io/frazil/internal/config"
	"github.com/frazil-io/frazil/internal/decode/registries"
	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/system/memory"
)

// The exported functions open what a table reads from. `frazil preview` calls them too, with no gateway.

// DivideMemory returns the budgets that memory_limit is divided into. A process calls it once.
func DivideMemory(c *config.Config) memory.Budgets {
	return memory.Divide(int64(c.MemoryLimit), c.Data)
}

// OpenRegistries returns the clients of the schema registries. It sends no request.
func OpenRegistries(c *config.Config) (registries.Clients, error) {
	return registries.Open(c.RegistryOptions())
}

// OpenKafka returns a client of the Kafka cluster, which the caller must close.
func OpenKafka(ctx context.Context, c *config.Config, budgets memory.Budgets) (*kafka.Client, error) {
	maxRecordBytes := int(c.MemoryLimit / 16)
	return kafka.Connect(ctx, c.KafkaSettings(), int(budgets.Fetched), maxRecordBytes)
}

// peerAddress returns the address at which the other nodes of a cluster reach this one.
func (g *Gateway) peerAddress() (string, error) {
	if g.config.ClusterAddress != "" {
		return g.config.ClusterAddress, nil
	}
	return cluster.OwnAddress(g.listener.Addr().(*net.TCPAddr), g.config.KafkaSettings().Brokers[0])
}
