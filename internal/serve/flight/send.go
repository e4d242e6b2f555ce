package flight

import (
	"bytes"
	"context"
	"net"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// gRPC returns from a send once the message is queued, whatever its size, and
// drops the queue only with the connection. For a stream's memory to be counted
// until it is really gone, a send has to wait for the message to leave.

// queuedBytes is the size of a message that may be left in the queue. gRPC's flow control bounds those.
const queuedBytes = 16 << 10

// dataBodyField is the number of data_body in FlightData.
const dataBodyField = 1000

// sender is an ipc.PayloadWriter for a call. Unlike Arrow's own, it keeps no buffer between batches.
type sender struct {
	out flight.FlightService_DoGetServer
	// mark goes with the next batch.
	mark []byte
}

func (*sender) Start() error { return nil }
func (*sender) Close() error { return nil }

func (s *sender) WritePayload(payload ipc.Payload) error {
	header := payload.Meta()
	defer header.Release()
	text, err := proto.Marshal(&flight.FlightData{DataHeader: header.Bytes(), AppMetadata: s.mark})
	if err != nil {
		return err
	}
	// The body is added by hand, so that it is copied only once.
	var size byteCounter
	_ = payload.SerializeBody(&size) // neither writer fails
	text = protowire.AppendVarint(protowire.AppendTag(text, dataBodyField, protowire.BytesType), uint64(size))
	whole := bytes.NewBuffer(slices.Grow(text, int(size)))
	_ = payload.SerializeBody(whole)
	text = whole.Bytes()

	m := &message{text: text, left: make(chan struct{})}
	if err := s.out.SendMsg(m); err != nil || len(text) <= queuedBytes {
		return err
	}
	select {
	case <-m.left:
		return nil
	case <-s.out.Context().Done():
		return context.Cause(s.out.Context())
	}
}

type byteCounter int

func (c *byteCounter) Write(p []byte) (int, error) {
	*c += byteCounter(len(p))
	return len(p), nil
}

// message is a FlightData as bytes. It is the mem.BufferPool that gRPC gives those back to, once they have left.
type message struct {
	text []byte
	left chan struct{}
}

func (*message) Get(size int) *[]byte { return new(make([]byte, size)) }
func (m *message) Put(*[]byte)        { close(m.left) }

// codec is the Protobuf codec, which also sends a *message as it is.
type codec struct{ encoding.CodecV2 }

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	if m, ok := v.(*message); ok {
		return mem.BufferSlice{mem.NewBuffer(&m.text, m)}, nil
	}
	return c.CodecV2.Marshal(v)
}

// closableListener lets a call close its connection. gRPC shows a call nothing
// of that but its address, so the address carries it.
type closableListener struct{ net.Listener }

func (l closableListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return closableConn{conn}, nil
}

type closableConn struct{ net.Conn }

func (c closableConn) RemoteAddr() net.Addr { return closableAddr{c.Conn.RemoteAddr(), c.Conn} }

type closableAddr struct {
	net.Addr
	conn net.Conn
}

// disconnect closes the connection of the client at the address.
func disconnect(client net.Addr) { _ = client.(closableAddr).conn.Close() }
