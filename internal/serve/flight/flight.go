// Package flight serves change streams over Arrow Flight.
package flight

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	grpcstatus "google.golang.org/grpc/status"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/read/changes"
	"github.com/frazil-io/frazil/internal/serve/api"
	"github.com/frazil-io/frazil/internal/serve/gate"
	"github.com/frazil-io/frazil/internal/table"
)

const maxCallsPerConnection = 256

// Options are what the server works with.
type Options struct {
	Secure *tls.Config // nil without TLS
	Gate   *gate.Gate
	Tables table.Source
	Stream changes.Func
	Slots  *gate.Slots
}

type server struct {
	flight.BaseFlightServer
	Options
	stopping context.Context
	// streams counts the goroutines that send batches, which outlast their calls for a moment.
	streams sync.WaitGroup
}

// Serve answers calls until the context ends, and returns once every stream has ended.
func Serve(ctx context.Context, listener net.Listener, o Options) {
	options := []grpc.ServerOption{
		grpc.MaxRecvMsgSize(gate.DefaultMaxBodyBytes), grpc.ConnectionTimeout(gate.SignInTime),
		grpc.MaxConcurrentStreams(maxCallsPerConnection), grpc.WaitForHandlers(true),
		grpc.ForceServerCodecV2(codec{encoding.GetCodecV2(proto.Name)}),
	}
	if o.Secure != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(o.Secure)))
	}
	rpc := grpc.NewServer(options...)
	s := &server{Options: o, stopping: ctx}
	flight.RegisterFlightServiceServer(rpc, s)
	defer context.AfterFunc(ctx, rpc.Stop)()
	_ = rpc.Serve(closableListener{listener}) // it ends only with the listener
	rpc.Stop()
	s.streams.Wait()
}

// parseTicket takes a request as JSON, or just a table's name.
func parseTicket(ticket []byte) (changes.Request, error) {
	if !bytes.Contains(ticket, []byte("{")) {
		return changes.Request{Table: string(bytes.TrimSpace(ticket))}, nil
	}
	asked, err := api.Parse[changes.Request](ticket)
	if err == nil && asked.Table == "" {
		err = failure.New(failure.Invalid, `the ticket names no table, as {"table": "orders"} does`)
	}
	return asked, err
}

// stream runs a ticket's stream for the caller.
func (s *server) stream(ctx context.Context, asked changes.Request, send func(changes.Batch) error) error {
	caller, from, err := s.identify(ctx)
	if err == nil {
		err = s.Gate.Admit(from, caller, "changes", asked.Table)
	}
	if err != nil {
		return err
	}
	release, err := s.Slots.Take(asked.Table)
	if err != nil {
		return err
	}
	defer release()
	ctx, cancel := gate.While(s.Slots.LimitWaits(ctx), s.stopping, caller, asked.Table)
	defer cancel()
	asked.Disconnect = func() { disconnect(from) }
	// Only the end of the call ends a send to a client that has stopped reading.
	ended := make(chan error, 1)
	s.streams.Go(func() {
		err := errInternal
		defer func() { ended <- err }()
		defer s.Gate.Survive()
		err = s.Stream(ctx, asked, func(b changes.Batch) error {
			defer time.AfterFunc(gate.StallTime, asked.Disconnect).Stop()
			return send(b)
		})
	})
	select {
	case err = <-ended:
	case <-ctx.Done():
	}
	return cmp.Or(context.Cause(ctx), err)
}

var errInternal = errors.New("internal error: see the gateway's log")

// errNewColumns ends a stream, because a Flight stream has only one schema.
var errNewColumns = failure.New(failure.Unavailable, "the table's columns have changed: go on from the last position")

func (s *server) DoGet(ticket *flight.Ticket, out flight.FlightService_DoGetServer) error {
	asked, err := parseTicket(ticket.GetTicket())
	if err != nil {
		return toStatus(err)
	}
	var (
		writer  *ipc.Writer
		sender  = &sender{out: out}
		columns *arrow.Schema
	)
	return toStatus(s.stream(out.Context(), asked, func(b changes.Batch) error {
		next := b.Arrow()
		if writer == nil {
			columns = next
			writer = ipc.NewWriterWithPayloadWriter(sender, ipc.WithSchema(next))
		} else if !columns.Equal(next) {
			return errNewColumns
		}
		sender.mark = nil
		if b.Position != "" {
			sender.mark, _ = json.Marshal(api.Mark{Position: string(b.Position), Stale: b.Stale})
		}
		return writer.Write(array.NewRecordBatch(columns, b.Columns, int64(b.Len())))
	}))
}

// GetFlightInfo takes a ticket as a command, or a path that ends in a table's name.
func (s *server) GetFlightInfo(ctx context.Context, d *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	ticket := d.GetCmd()
	if path := d.GetPath(); len(path) > 0 {
		ticket = []byte(path[len(path)-1])
	}
	asked, err := parseTicket(ticket)
	if err != nil {
		return nil, toStatus(err)
	}
	info := describe(d, ticket)
	asked.From = "now"
	asked.Follow = new(bool)
	err = s.stream(ctx, asked, func(b changes.Batch) error {
		info.Schema = flight.SerializeSchema(b.Arrow(), arrowmemory.DefaultAllocator)
		return nil
	})
	if err != nil {
		return nil, toStatus(err)
	}
	return info, nil
}

func describe(d *flight.FlightDescriptor, ticket []byte) *flight.FlightInfo {
	return &flight.FlightInfo{
		FlightDescriptor: d, Endpoint: []*flight.FlightEndpoint{{Ticket: &flight.Ticket{Ticket: ticket}}},
		TotalRecords: -1, TotalBytes: -1,
	}
}

func (s *server) GetSchema(ctx context.Context, d *flight.FlightDescriptor) (*flight.SchemaResult, error) {
	info, err := s.GetFlightInfo(ctx, d)
	return &flight.SchemaResult{Schema: info.GetSchema()}, err
}

// ListFlights gives no schemas, since each would have to wait for its table to catch up.
func (s *server) ListFlights(_ *flight.Criteria, out flight.FlightService_ListFlightsServer) error {
	caller, _, err := s.identify(out.Context())
	if err != nil {
		return toStatus(err)
	}
	for _, name := range s.Tables.Names(out.Context()) {
		if err == nil && caller.May(auth.Read, name) {
			err = out.Send(describe(&flight.FlightDescriptor{Type: flight.DescriptorPATH, Path: []string{name}}, []byte(name)))
		}
	}
	return err
}

// toStatus gives an error the gRPC code of its kind.
func toStatus(err error) error {
	if err == nil {
		return nil
	}
	code := codes.Internal
	switch failure.KindOf(err) {
	case failure.Invalid:
		code = codes.InvalidArgument
	case failure.Unauthenticated:
		code = codes.Unauthenticated
	case failure.Forbidden:
		code = codes.PermissionDenied
	case failure.NotFound:
		code = codes.NotFound
	case failure.Gone:
		code = codes.OutOfRange
	case failure.Unavailable:
		code = codes.Unavailable
	}
	return grpcstatus.Error(code, err.Error())
}
