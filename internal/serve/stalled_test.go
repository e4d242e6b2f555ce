package serve_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	arrowflight "github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	grpcstatus "google.golang.org/grpc/status"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/read/changes"
	"github.com/frazil-io/frazil/internal/read/lookup"
	"github.com/frazil-io/frazil/internal/serve/api"
	"github.com/frazil-io/frazil/internal/serve/console"
	"github.com/frazil-io/frazil/internal/serve/flight"
	"github.com/frazil-io/frazil/internal/serve/gate"
	"github.com/frazil-io/frazil/internal/serve/redis"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table/tabletest"
)

// pipes is a listener whose connections are in memory, so that a test's clock can run ahead.
type pipes struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newPipes() *pipes { return &pipes{conns: make(chan net.Conn), closed: make(chan struct{})} }

func (p *pipes) Addr() net.Addr { return &net.TCPAddr{} }

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) Close() error {
	p.once.Do(func() { close(p.closed) })
	return nil
}

func (p *pipes) dial() net.Conn {
	client, server := net.Pipe()
	p.conns <- server
	return client
}

// send starts a request, and reads none of its answer.
func (p *pipes) send(t *testing.T, request string) *bufio.Reader {
	conn := p.dial()
	t.Cleanup(func() { _ = conn.Close() })
	go func() { _, _ = io.WriteString(conn, request) }()
	synctest.Wait()
	return bufio.NewReader(conn)
}

// largeBytes is more than lookups and streams have at the least memory_limit.
const largeBytes = 7 << 20

// cramped is every protocol at the least memory_limit, over a table with the keys small and large.
type cramped struct {
	t                   *testing.T
	http, redis, flight *pipes
}

func whenCramped(t *testing.T, test func(*testing.T, cramped)) {
	tabletest.WithFakeClock(t, func(t *testing.T) {
		source := tabletest.New(t, decode.Options{})
		source.Commit(tabletest.Record{Key: "large", Value: `{"pad": "` + strings.Repeat("x", largeBytes) + `"}`})
		source.Commit(tabletest.Record{Key: "small", Value: `{"pad": "` + strings.Repeat("x", 100<<10) + `"}`})
		shares := memory.Divide(memory.MinLimit, "").Serving
		find, stream := lookup.New(source, 1<<20, shares.Readers).Lookup, changes.Over(source, shares)
		g, slots := gate.New(nil, nil, slog.New(slog.DiscardHandler)), gate.NewSlots("streams", 8)
		api.RegisterLookups(g, find, shares)
		api.RegisterChanges(t.Context(), g, stream, slots)
		console.Register(g, source, api.Gateway{}, shares.Answers)

		c, server := cramped{t, newPipes(), newPipes(), newPipes()}, &http.Server{Handler: g}
		var serving sync.WaitGroup
		serving.Go(func() { _ = server.Serve(c.http) })
		serving.Go(func() { redis.Serve(t.Context(), c.redis, redis.Options{Gate: g, Lookup: find, Memory: shares}) })
		serving.Go(func() {
			flight.Serve(t.Context(), c.flight, flight.Options{Gate: g, Stream: stream, Slots: slots})
		})
		t.Cleanup(func() {
			_ = server.Close()
			serving.Wait()
			time.Sleep(time.Second) // net/http lingers for half a second on a connection whose body it has not read
		})
		test(t, c)
	})
}

func (c cramped) start(route string) *bufio.Reader {
	return c.http.send(c.t, "GET /api/v1/tables/t/"+route+" HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n")
}

// get reports whether the route is answered. If not, it must be refused for lack of memory.
func (c cramped) get(route string) bool {
	response, err := http.ReadResponse(c.start(route), nil)
	require.NoError(c.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(c.t, err)
	if response.StatusCode != http.StatusOK {
		require.Equal(c.t, http.StatusServiceUnavailable, response.StatusCode)
		require.Equal(c.t, "1", response.Header.Get("Retry-After"))
		require.Contains(c.t, string(body), "memory_limit")
	}
	return response.StatusCode == http.StatusOK
}

func (c cramped) doGet() arrowflight.FlightService_DoGetClient {
	client, err := arrowflight.NewClientWithMiddleware("passthrough:///pipe", nil, nil,
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return c.flight.dial(), nil }),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithStaticStreamWindowSize(64<<10),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(2*largeBytes)))
	require.NoError(c.t, err)
	c.t.Cleanup(func() { _ = client.Close() })
	batches, err := client.DoGet(c.t.Context(), &arrowflight.Ticket{Ticket: []byte("t")})
	require.NoError(c.t, err)
	synctest.Wait()
	return batches
}

func requireCutShort(t *testing.T, answer io.Reader) {
	text, err := io.ReadAll(answer)
	require.NoError(t, err)
	require.Less(t, len(text), largeBytes)
}

func TestAClientThatDoesNotReadLosesItsMemoryToOneThatWaits(t *testing.T) {
	const largeRow, allRows = "lookup?key=large", "changes?follow=false"
	for name, c := range map[string]struct {
		// stall starts a request, and returns a function that requires it to have been ended.
		stall  func(cramped) func()
		wanted string
	}{
		"a lookup": {wanted: largeRow, stall: func(c cramped) func() {
			answer := c.start(largeRow)
			return func() { requireCutShort(c.t, answer) }
		}},
		"Redis": {wanted: "sample", stall: func(c cramped) func() {
			answer := c.redis.send(c.t, "HGET t:large pad\r\n")
			return func() { requireCutShort(c.t, answer) }
		}},
		"a stream": {wanted: allRows, stall: func(c cramped) func() {
			answer := c.start(allRows)
			return func() { requireCutShort(c.t, answer) }
		}},
		"Flight": {wanted: allRows, stall: func(c cramped) func() {
			batches := c.doGet()
			return func() {
				var err error
				for err == nil {
					_, err = batches.Recv()
				}
				require.Equal(c.t, codes.Unavailable, grpcstatus.Code(err))
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			whenCramped(t, func(t *testing.T, server cramped) {
				requireEnded := c.stall(server)
				require.False(t, server.get(c.wanted))
				require.True(t, server.get("lookup?key=small"))
				time.Sleep(memory.HoldTime)
				require.True(t, server.get(c.wanted))
				requireEnded()
			})
		})
	}
}

func TestAStalledLookupEndsAfterAMinuteAndASlowOneDoesNot(t *testing.T) {
	whenCramped(t, func(t *testing.T, c cramped) {
		slow := c.start("lookup?key=large")
		for range largeBytes >> 20 {
			time.Sleep(gate.AnswerStallTime / 2)
			_, err := io.CopyN(io.Discard, slow, 1<<20)
			require.NoError(t, err)
		}
		rest, err := io.ReadAll(slow)
		require.NoError(t, err)
		require.Contains(t, string(rest), `"age_ms"`)

		stalled := c.start("lookup?key=large")
		time.Sleep(2 * gate.AnswerStallTime)
		requireCutShort(t, stalled)
	})
}

func TestKeysThatHaveNoRoomAreRefusedInEachProtocolsWay(t *testing.T) {
	whenCramped(t, func(t *testing.T, c cramped) {
		// Its body never comes.
		const post = "POST /api/v1/tables/t/lookup HTTP/1.1\r\nHost: 127.0.0.1\r\n%s\r\n\r\n"
		c.http.send(t, fmt.Sprintf(post, "Content-Length: 1000000"))
		chunked := func(keys int) int {
			body := `{"keys": [` + strings.Repeat(`"none", `, keys) + `"none"]}`
			request := fmt.Sprintf(post+"%x\r\n%s\r\n0\r\n\r\n", "Transfer-Encoding: chunked", len(body), body)
			response, err := http.ReadResponse(c.http.send(t, request), nil)
			require.NoError(t, err)
			defer response.Body.Close()
			return response.StatusCode
		}
		require.Equal(t, http.StatusOK, chunked(300))
		require.Equal(t, http.StatusServiceUnavailable, chunked(9000))

		long := "MGET" + strings.Repeat(" t:none", 9000) + "\r\n"
		transaction := "MULTI\r\n" + strings.Repeat("GET t:none\r\n", 9000) + "EXEC\r\nPING\r\nQUIT\r\n"
		for request, want := range map[string]string{
			long: `^-LOADING memory_limit[^\n]*\n$`, transaction: `-EXECABORT memory_limit.*\n\+PONG`,
		} {
			text, err := io.ReadAll(c.redis.send(t, request))
			require.NoError(t, err)
			require.Regexp(t, want, string(text))
		}
	})
}
