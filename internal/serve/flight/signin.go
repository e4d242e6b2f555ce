package flight

import (
	"context"
	"encoding/base64"
	"net"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/frazil-io/frazil/internal/auth"
)

// identify reads a call's authorization header, which is Basic or Bearer.
func (s *server) identify(ctx context.Context) (auth.Caller, net.Addr, error) {
	from, _ := peer.FromContext(ctx) // every call has one
	scheme, password, _ := strings.Cut(strings.Join(metadata.ValueFromIncomingContext(ctx, "authorization"), ""), " ")
	var user string
	if strings.EqualFold(scheme, "Basic") {
		plain, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(password, "=")) // what is not base64 signs nobody in
		user, password, _ = strings.Cut(string(plain), ":")
	}
	caller, err := s.Gate.SignIn(ctx, from.Addr, user, password)
	return caller, from.Addr, err
}

// Handshake trades a client's id and secret for a token.
func (s *server) Handshake(call flight.FlightService_HandshakeServer) error {
	caller, _, err := s.identify(call.Context())
	token := "none"
	if authority := s.Gate.Authority(); err == nil && authority != nil {
		token, _, err = authority.Token(caller)
	}
	if err != nil {
		return toStatus(err)
	}
	return call.SendHeader(metadata.Pairs("authorization", "Bearer "+token))
}
