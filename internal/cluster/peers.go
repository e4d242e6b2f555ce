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
	"slices"
	"time"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/serve/gate"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
)

// A call is a POST of JSON, answered by a run of gobs. Nodes of two releases
// meet in a rolling restart, so a call's types may only gain fields.
const (
	callPrefix    = "/peer/v1/"
	placementCall = "placement"
	statusCall    = "status"
	loadCall      = "load"
	chunkCall     = "chunk"
	lookupCall    = "lookup"
	changesCall   = "changes"
	signOutsCall  = "sign-outs"

	// askTime bounds a call that a node answers from memory.
	askTime = 2 * time.Second
)

// peers is the way to the other nodes.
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

// TLS returns the settings of a listener that takes nodes, and clients under
// theirs, which are nil if clients use no TLS.
func (n *Node) TLS(clients *tls.Config) *tls.Config {
	return &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if hello.ServerName == peerName || clients == nil {
			return n.peers.secure, nil
		}
		return clients, nil
	}}
}

// fromPeer relies on clients' settings asking for no certificate.
func fromPeer(r *http.Request) bool { return r.TLS != nil && len(r.TLS.VerifiedChains) > 0 }

// errPeerUnreachable means that a node did not answer. Like table.ErrClosed, it is a reason to look for the owner again.
var errPeerUnreachable = fmt.Errorf("%w: its node does not answer", table.ErrNotOwner)

// frame is a part of an answer, or its end.
type frame[A any] struct {
	Value A
	End   bool
	// Kind is a place in kinds, from 1, or mistake.
	Kind  int
	Error string
}

// kinds are the errors that callers tell apart, each before any that it wraps.
var kinds = []error{table.ErrNotOwner, table.ErrNotReady, table.ErrNoTable, table.ErrNoSnapshot, memory.ErrExhausted}

const mistake = -1

// remoteError is another node's error, in its words.
type remoteError struct {
	kind    error
	message string
}

func (e remoteError) Error() string { return e.message }
func (e remoteError) Unwrap() error { return e.kind }

func ending[A any](err error) frame[A] {
	f := frame[A]{End: true}
	if err != nil {
		f.Error, f.Kind = err.Error(), 1+slices.IndexFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
	}
	if failure.KindOf(err) == failure.Invalid {
		f.Kind = mistake
	}
	return f
}

func (f *frame[A]) err() error {
	switch {
	case f.Error == "":
		return nil
	case f.Kind == mistake:
		return failure.New(failure.Invalid, f.Error)
	case f.Kind < 1 || f.Kind > len(kinds):
		return errors.New(f.Error)
	default:
		return remoteError{kinds[f.Kind-1], f.Error}
	}
}

// reply is the way back to the node that called.
type reply[A any] struct {
	sender *gate.Sender
	out    *gob.Encoder
}

func (r reply[A]) send(value A) error {
	if err := r.out.Encode(frame[A]{Value: value}); err != nil {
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
			err = answer(r.Context(), question, to)
		}
		_ = to.out.Encode(ending[A](err)) // the caller has gone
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
	response, err := p.transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("%w at %s: %w", errPeerUnreachable, m.Address, err)
	}
	return response, nil
}

func askStream[A, Q any](ctx context.Context, p *peers, m Member, name string, question Q, each func(A) error) error {
	body, _ := json.Marshal(question) // of this package's own types
	response, err := p.send(ctx, m, http.MethodPost, name, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	for in := gob.NewDecoder(response.Body); ; {
		var f frame[A]
		if err := in.Decode(&f); err != nil {
			return fmt.Errorf("%w at %s: %w", errPeerUnreachable, m.Address, err)
		}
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
