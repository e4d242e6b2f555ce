package cluster

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/serve/gate"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
)

// A call is a POST of JSON, answered by a series of gobs. Nodes of two releases
// meet in a rolling restart, so a call's types may only gain fields.
// testdata/wire.txt lists the fields that they have.
const (
	callPrefix    = "/peer/v1/"
	placementCall = "placement"
	statusCall    = "status"
	loadCall      = "load"
	leasesCall    = "leases"
	chunkCall     = "chunk"
	lookupCall    = "lookup"
	queryCall     = "query"
	changesCall   = "changes"
	signOutsCall  = "sign-outs"

	// askTime bounds a call that a node answers from memory.
	askTime = 2 * time.Second
)

// peers makes calls to the other nodes.
type peers struct {
	secure    *tls.Config
	transport *http.Transport
}

func newPeers(s Secret) (*peers, error) {
	secure, err := s.tls()
	return &peers{secure, &http.Transport{
		TLSClientConfig: secure, DialContext: (&net.Dialer{Timeout: askTime}).DialContext, TLSHandshakeTimeout: 2 * askTime,
		MaxIdleConnsPerHost: 256, IdleConnTimeout: time.Minute, DisableCompression: true,
	}}, err
}

// TLS returns the settings of a listener that accepts both nodes and clients.
// clients holds the settings for clients, and is nil if they use no TLS.
func (n *Node) TLS(clients *tls.Config) *tls.Config {
	return &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if hello.ServerName == peerName || clients == nil {
			return n.peers.secure, nil
		}
		return clients, nil
	}}
}

// fromPeer reports whether another node sent the request. Only nodes are asked for a certificate.
func fromPeer(r *http.Request) bool { return r.TLS != nil && len(r.TLS.VerifiedChains) > 0 }

// errPeerUnreachable means that a node did not answer. That is a reason to look for the owner again.
var errPeerUnreachable = fmt.Errorf("%w: its node does not answer", table.ErrNotOwner)

// frame is a part of an answer, or its end.
type frame[A any] struct {
	Value A
	End   bool
	// Kind is one of the wire numbers below.
	Kind  int
	Error string
	// Waiting is set in a frame that only reports a wait, and Progress is its line, if any: see waits.go.
	Waiting  bool
	Progress string
}

// The numbers by which nodes tell each other what kind of error ended a call. Nodes of
// other releases use them too, so none may change.
const (
	wireInvalid    = -1
	wireInternal   = 0
	wireNotOwner   = 1
	wireNotReady   = 2
	wireNoTable    = 3
	wireNoSnapshot = 4
	wireExhausted  = 5
)

// wireNumber keeps apart two errors of kind failure.Unavailable that the calling node acts on:
// it looks for the table's owner again, or waits for memory.
func wireNumber(err error) int {
	switch {
	case errors.Is(err, failure.Invalid):
		return wireInvalid
	case errors.Is(err, table.ErrNotOwner):
		return wireNotOwner
	case errors.Is(err, memory.ErrExhausted) && !errors.Is(err, table.ErrNotReady):
		return wireExhausted
	case errors.Is(err, failure.Unavailable):
		return wireNotReady
	case errors.Is(err, failure.NotFound):
		return wireNoTable
	case errors.Is(err, failure.Gone):
		return wireNoSnapshot
	default:
		return wireInternal
	}
}

// wireErrors holds what the calling node takes each number for.
var wireErrors = map[int]error{
	wireInvalid:    failure.Invalid,
	wireNotOwner:   table.ErrNotOwner,
	wireNotReady:   table.ErrNotReady,
	wireNoTable:    table.ErrNoTable,
	wireNoSnapshot: table.ErrNoSnapshot,
	wireExhausted:  memory.ErrExhausted,
}

// remoteError is another node's error, with that node's message.
type remoteError struct {
	kind    error // nil for an internal error, or a number that only a later release knows
	message string
}

func (e remoteError) Error() string { return e.message }
func (e remoteError) Unwrap() error { return e.kind }

// lastFrame returns the frame that ends an answer. err is nil if the call succeeded.
func lastFrame[A any](err error) frame[A] {
	if err == nil {
		return frame[A]{End: true}
	}
	return frame[A]{End: true, Kind: wireNumber(err), Error: err.Error()}
}

func (f *frame[A]) err() error {
	if f.Error == "" {
		return nil
	}
	return remoteError{wireErrors[f.Kind], f.Error}
}

// reply sends answers to the node that called.
type reply[A any] struct {
	sender *gate.Sender
	out    *gob.Encoder
}

func (r reply[A]) send(value A) error { return r.sendFrame(frame[A]{Value: value}) }

func (r reply[A]) sendFrame(f frame[A]) error {
	if err := r.out.Encode(f); err != nil {
		return err
	}
	return r.sender.Flush()
}

// serveStream adds a call that has any number of answers.
func serveStream[Q, A any](calls *http.ServeMux, name string, answer func(context.Context, Q, reply[A]) error) {
	calls.HandleFunc("POST "+callPrefix+name, func(w http.ResponseWriter, r *http.Request) {
		var question Q
		sender := gate.NewSender(w, gate.StallTime)
		to := reply[A]{sender, gob.NewEncoder(sender)}
		err := json.NewDecoder(r.Body).Decode(&question)
		_ = http.NewResponseController(w).SetReadDeadline(time.Time{})
		if err == nil {
			err = answer(sendingWaits(r, to), question, to)
		}
		_ = to.out.Encode(lastFrame[A](err)) // the caller has gone
	})
}

func serveCall[Q, A any](calls *http.ServeMux, name string, answer func(context.Context, Q) (A, error)) {
	serveStream(calls, name, func(ctx context.Context, question Q, to reply[A]) error {
		value, err := answer(ctx, question)
		if err != nil {
			return err
		}
		return to.send(value)
	})
}

func (p *peers) send(ctx context.Context, m Member, method, path string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, "https://"+m.Address+callPrefix+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set(hearsWaitsHeader, "true")
	response, err := p.transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("%w at %s: %w", errPeerUnreachable, m.Address, err)
	}
	return response, nil
}

func askStream[A, Q any](ctx context.Context, p *peers, m Member, name string, question Q, each func(A) error) error {
	body, _ := json.Marshal(question) // this package's own types always encode
	response, err := p.send(ctx, m, http.MethodPost, name, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	in := gob.NewDecoder(response.Body)
	var wait remoteWait
	defer wait.end()
	for {
		var f frame[A]
		if err := in.Decode(&f); err != nil {
			return fmt.Errorf("%w at %s: %w", errPeerUnreachable, m.Address, err)
		}
		if f.Waiting {
			if err := wait.report(ctx, f.Progress); err != nil {
				return err
			}
			continue
		}
		wait.end()
		if f.End {
			_ = in.Decode(&f) // at its end the connection can be used again
			return f.err()
		}
		if err := each(f.Value); err != nil {
			return err
		}
	}
}

func ask[A, Q any](ctx context.Context, p *peers, m Member, name string, question Q) (answer A, err error) {
	err = askStream(ctx, p, m, name, question, func(value A) error {
		answer = value
		return nil
	})
	return answer, err
}
