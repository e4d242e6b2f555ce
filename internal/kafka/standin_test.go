package kafka_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/frazil-io/frazil/internal/kafka"
)

// longWait ends a test that would otherwise hang. No test depends on its length.
const longWait = time.Minute

// standIn is an in-process cluster whose answers to Frazil a test can rewrite,
// to make it behave as other brokers do.
type standIn struct {
	*kfake.Cluster
	tb       testing.TB
	producer *kgo.Client
	rewriter atomic.Pointer[func(exchange)]
}

// exchange is a request, and the answer that the broker is about to send.
type exchange struct {
	broker   int32
	request  kmsg.Request
	response kmsg.Response
}

func newStandIn(tb testing.TB, options ...kfake.Opt) *standIn {
	s := &standIn{tb: tb}
	var brokers int32
	listen := kfake.ListenFn(func(network, address string) (net.Listener, error) {
		inner, err := net.Listen(network, address)
		brokers++
		return listener{inner, s, brokers - 1}, err
	})
	var err error
	s.Cluster, err = kfake.NewCluster(append([]kfake.Opt{kfake.NumBrokers(1), listen}, options...)...)
	require.NoError(tb, err)
	tb.Cleanup(sync.OnceFunc(s.Close))
	s.producer = s.newProducer(kgo.DisableIdempotentWrite(), kgo.ProducerBatchCompression(kgo.NoCompression()))
	return s
}

// rewrite calls change before each answer to Frazil. A call that waits holds up only its own connection.
func (s *standIn) rewrite(change func(exchange)) { s.rewriter.Store(&change) }

// rewriteFetches is rewrite for fetches alone.
func (s *standIn) rewriteFetches(change func(broker int32, asked *kmsg.FetchRequest, answer *kmsg.FetchResponse)) {
	s.rewrite(func(e exchange) {
		if answer, ok := e.response.(*kmsg.FetchResponse); ok {
			change(e.broker, e.request.(*kmsg.FetchRequest), answer)
		}
	})
}

// rewriteMetadata is rewrite for Metadata requests alone.
func (s *standIn) rewriteMetadata(change func(broker int32, answer *kmsg.MetadataResponse)) {
	s.rewrite(func(e exchange) {
		if answer, ok := e.response.(*kmsg.MetadataResponse); ok {
			change(e.broker, answer)
		}
	})
}

func (s *standIn) newProducer(options ...kgo.Opt) *kgo.Client {
	producer, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(s.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.MetadataMinAge(10 * time.Millisecond),
	}, options...)...)
	require.NoError(s.tb, err)
	s.tb.Cleanup(producer.Close)
	return producer
}

// createTopic makes a topic whose partitions are led by the brokers in turn.
func (s *standIn) createTopic(name string, partitions int32, policy string) {
	configs := map[string]string{"cleanup.policy": policy, "retention.ms": "-1"}
	require.NoError(s.tb, s.CreateTopic(name, partitions, configs))
	for p := range partitions {
		require.NoError(s.tb, s.MoveTopicPartition(name, p, p%int32(len(s.ListenAddrs()))))
	}
}

// produce writes each key as a batch of its own, with the key as its value too.
func (s *standIn) produce(topic string, partition int32, keys ...string) {
	for _, key := range keys {
		s.send(s.producer, &kgo.Record{Topic: topic, Partition: partition, Key: []byte(key), Value: []byte(key)})
	}
}

func (s *standIn) send(producer *kgo.Client, records ...*kgo.Record) {
	require.NoError(s.tb, producer.ProduceSync(s.tb.Context(), records...).FirstErr())
}

// client returns a client that starts from the first broker, with the budgets of the default memory_limit.
func (s *standIn) client(changes ...func(*kafka.Options)) *kafka.Client {
	return newClient(s.tb, s.ListenAddrs()[:1], changes...)
}

func newClient(tb testing.TB, brokers []string, changes ...func(*kafka.Options)) *kafka.Client {
	options := kafka.Options{Brokers: brokers, FetchBudgetBytes: 64 << 20, MaxRecordBytes: 128 << 20}
	for _, change := range changes {
		change(&options)
	}
	client, err := kafka.New(options)
	require.NoError(tb, err)
	tb.Cleanup(client.Close)
	return client
}

func describe(tb testing.TB, client *kafka.Client, name string) kafka.Topic {
	topic, err := client.Topic(tb.Context(), name)
	require.NoError(tb, err)
	return topic
}

// upTo makes a cluster offer at most these versions of these requests. -1 takes a request away.
func upTo(versions map[kmsg.Key]int16) kfake.Opt {
	offered := kversion.Stable()
	for key, version := range versions {
		offered.SetMaxKeyVersion(key.Int16(), version)
	}
	return kfake.MaxVersions(offered)
}

// offerOnly is upTo for a version that is older than any that the cluster can answer by itself.
func (s *standIn) offerOnly(key kmsg.Key, version int16) {
	offered, err := kmsg.NewPtrApiVersionsRequest().RequestWith(s.tb.Context(), s.producer)
	require.NoError(s.tb, err)
	keys := slices.DeleteFunc(offered.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool {
		return k.ApiKey == key.Int16()
	})
	if version >= 0 {
		keys = append(keys, kmsg.ApiVersionsResponseApiKey{ApiKey: key.Int16(), MaxVersion: version})
	}
	s.ControlKey(kmsg.ApiVersions.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		s.KeepControl()
		answer := request.ResponseKind().(*kmsg.ApiVersionsResponse)
		answer.ApiKeys = keys
		return answer, nil, true
	})
}

func portOf(address string) int { return int(netip.MustParseAddrPort(address).Port()) }

type listener struct {
	net.Listener
	standIn *standIn
	broker  int32
}

func (l listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &rewritingConn{Conn: conn, listener: l}, nil
}

// rewritingConn is the broker's end of a connection. The broker writes each answer in one call.
type rewritingConn struct {
	net.Conn
	listener listener
	unread   []byte
	requests sync.Map // Frazil's, by correlation id
}

func (c *rewritingConn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		size := make([]byte, 4)
		if _, err := io.ReadFull(c.Conn, size); err != nil {
			return 0, err
		}
		frame := slices.Concat(size, make([]byte, binary.BigEndian.Uint32(size)))
		if _, err := io.ReadFull(c.Conn, frame[4:]); err != nil {
			return 0, err
		}
		c.note(frame[4:])
		c.unread = frame
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *rewritingConn) note(frame []byte) {
	header := kbin.Reader{Src: frame}
	request := kmsg.RequestForKey(header.Int16())
	request.SetVersion(header.Int16())
	id, client := header.Int32(), header.NullableString()
	if request.IsFlexible() {
		kmsg.SkipTags(&header)
	}
	if client != nil && *client == "frazil" && request.Key() != kmsg.ApiVersions.Int16() &&
		request.ReadFrom(header.Src) == nil {
		c.requests.Store(id, request)
	}
}

func (c *rewritingConn) Write(frame []byte) (int, error) {
	noted, ok := c.requests.LoadAndDelete(int32(binary.BigEndian.Uint32(frame[4:])))
	change := c.listener.standIn.rewriter.Load()
	if !ok || change == nil {
		return c.Conn.Write(frame)
	}
	request := noted.(kmsg.Request)
	response, headerBytes := request.ResponseKind(), 8
	if request.IsFlexible() {
		headerBytes++
	}
	if err := response.ReadFrom(frame[headerBytes:]); err != nil {
		return 0, fmt.Errorf("read the broker's answer: %w", err)
	}
	(*change)(exchange{c.listener.broker, request, response})
	changed := response.AppendTo(append([]byte{}, frame[:headerBytes]...))
	binary.BigEndian.PutUint32(changed, uint32(len(changed)-4))
	_, err := c.Conn.Write(changed)
	return len(frame), err
}
