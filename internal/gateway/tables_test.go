// These tests run real feeds and runners over a disk that fails or hangs, which the binary cannot be given.

package gateway

import (
	"fmt"
	"log/slog"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/frazil-io/frazil/internal/config"
	"github.com/frazil-io/frazil/internal/decode/confluent"
	"github.com/frazil-io/frazil/internal/decode/registries"
	"github.com/frazil-io/frazil/internal/runner"
	"github.com/frazil-io/frazil/internal/serve/api"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/system/disk/faultfs"
	"github.com/frazil-io/frazil/internal/table"
)

type broker struct {
	testing.TB
	address  string
	producer *kgo.Client
}

// newBroker returns a broker with compacted topics.
func newBroker(tb testing.TB, topics ...string) *broker {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	require.NoError(tb, err)
	tb.Cleanup(cluster.Close)
	for _, topic := range topics {
		require.NoError(tb, cluster.CreateTopic(topic, 4, map[string]string{"cleanup.policy": "compact", "retention.ms": "-1"}))
	}
	b := &broker{TB: tb, address: cluster.ListenAddrs()[0]}
	b.producer, err = kgo.NewClient(kgo.SeedBrokers(b.address), kgo.ProducerBatchCompression(kgo.Lz4Compression()))
	require.NoError(tb, err)
	tb.Cleanup(b.producer.Close)
	return b
}

func (b *broker) produce(topic string, from, to int, record func(i int) (key, value []byte)) {
	var promise kgo.FirstErrPromise
	for i := from; i < to; i++ {
		key, value := record(i)
		b.producer.Produce(b.Context(), &kgo.Record{Topic: topic, Key: key, Value: value}, promise.Promise())
	}
	require.NoError(b, promise.Err())
}

func numbered(i int) (key, value []byte) { return fmt.Append(nil, i), fmt.Appendf(nil, `{"n": %d}`, i) }

// start returns the running tables of a gateway that has no listeners, and a function that stops them.
func (b *broker) start(files disk.FS, registry *confluent.Registry, settings ...func(*config.Config)) (*runner.Set, func()) {
	var c config.Config
	require.NoError(b, kong.ApplyDefaults(&c))
	c.Brokers, c.Data, c.MaxWait = config.List{b.address}, b.TempDir(), config.Duration(10*time.Minute)
	for _, set := range settings {
		set(&c)
	}
	require.NoError(b, c.Check())
	g := &Gateway{
		config: &c, log: slog.New(slog.DiscardHandler), memory: DivideMemory(&c), metrics: api.NewMetrics(),
		registries: registries.Clients{Confluent: registry}, stopServing: func() {},
	}
	g.current.Store(&c)
	var err error
	g.store, err = table.OpenStore(files, c.Data, time.Now)
	require.NoError(b, err)
	g.onClose(func() { require.NoError(b, g.store.Close()) })
	require.NoError(b, g.openLake(b.Context()))
	require.NoError(b, g.openKafka(b.Context()))
	if c.ClusterName != "" { // the test takes the cluster's place, and assigns the tables
		g.nodeAddress = "node"
	}
	require.NoError(b, g.openViews(b.Context()))
	require.NoError(b, g.startTables(b.Context()))
	return g.tables, g.close
}

// load returns how many live rows the table has once it has caught up, or why it is stale.
func load(tb testing.TB, s *runner.Set, name string) (count int, stale string) {
	loaded, err := s.Load(tb.Context(), name)
	require.NoError(tb, err)
	defer loaded.Release()
	for rows, err := range loaded.Scan(tb.Context(), loaded.Snapshot.Lists[table.Live].Parts, nil) {
		require.NoError(tb, err)
		count += rows.Len
	}
	return count, loaded.Stale
}

func TestAFullDiskPausesIngestUntilThereIsRoom(t *testing.T) {
	b, files := newBroker(t, "t"), faultfs.New(1)
	s, stop := b.start(files, nil)
	defer stop()
	b.produce("t", 0, 10, numbered)
	load(t, s, "t")

	files.SetFull(true)
	b.produce("t", 5, 20, numbered)
	rows, stale := load(t, s, "t")
	require.Equal(t, 10, rows)
	require.Contains(t, stale, "the disk is full")
	require.Equal(t, status.DiskFull, s.Statuses()[0].Cause)
	require.EqualValues(t, 15, s.Statuses()[0].Lag, "records that were read and cannot be stored are still to come")

	files.SetFull(false)
	require.Eventually(t, func() bool { return s.Statuses()[0].State == status.Live }, time.Minute, 10*time.Millisecond)
	rows, stale = load(t, s, "t")
	require.Equal(t, 20, rows)
	require.Empty(t, stale)
	require.EqualValues(t, 25, s.Statuses()[0].LogRows)
}

// troubledDisk calls create before it stores a chunk of a table whose name starts with "big", in a file or a journal.
type troubledDisk struct {
	disk.OS
	create func() error
}

func (d troubledDisk) Create(path string) (disk.WriteFile, error) {
	if strings.Contains(path, "/tables/big") && strings.HasSuffix(path, ".parquet") {
		if err := d.create(); err != nil {
			return nil, err
		}
	}
	return d.OS.Create(path)
}

func (d troubledDisk) AppendAt(path string, offset int64) (disk.WriteFile, error) {
	if strings.Contains(path, "/tables/big") {
		if err := d.create(); err != nil {
			return nil, err
		}
	}
	return d.OS.AppendAt(path, offset)
}

// A backfill that is held up fills every queue that it may, which is the worst that one can do.
func TestOneTableStopsNoOther(t *testing.T) {
	b := newBroker(t, "big", "small")
	padded := fmt.Appendf(nil, `{"text": "%s"}`, strings.Repeat("x", 10_000))
	b.produce("big", 0, 15_000, func(i int) (key, value []byte) { return fmt.Append(nil, i), padded })
	held, release := make(chan bool), make(chan bool)
	s, stop := b.start(troubledDisk{create: func() error {
		select {
		case held <- true:
			<-release
		case <-release:
		}
		return syscall.EIO
	}}, nil)
	defer stop()

	<-held
	for n := 1; n <= 20; n++ {
		if n == 10 {
			close(release)
		}
		b.produce("small", n, n+1, numbered)
		if rows, stale := load(t, s, "small"); rows != n || stale != "" {
			t.Errorf("%d of %d rows: %s", rows, n, stale)
		}
	}
	require.Eventually(t, func() bool { return s.Statuses()[0].Cause == status.Failure }, time.Minute, 10*time.Millisecond)
}
