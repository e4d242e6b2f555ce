package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"

	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
	"github.com/frazil-io/frazil/internal/table/chunkstore"
)

// A chunk call is a GET of a chunk's bytes, with an offset and a length in its query.
// An owner answers 206 with just those. One of an earlier release answers 200 with the
// whole chunk, and 404 for any error.
//
// An error is in these two fields: of the header, or of the trailer if bytes were sent before it.
const (
	errorField     = "Frazil-Error"
	errorKindField = "Frazil-Error-Kind"
)

// chunkError is a kind of error that the reader of a chunk tells apart.
type chunkError struct {
	name string
	kind error
}

// chunkErrors has each kind before any that it wraps.
var chunkErrors = []chunkError{
	{"damaged", chunk.ErrDamaged}, {"expired", table.ErrNoChunk},
	{"moving", table.ErrNotOwner}, {"away", table.ErrRemoteUnavailable},
}

// chunkRange names some bytes of a chunk.
type chunkRange struct {
	table string
	id    uint64
	// checksum tells the chunk from one with its id in another table of the name. Zero is any.
	checksum uint32
	// A length of zero is to the end.
	offset, length int64
}

// transfer is a range on its way to a writer. The range shrinks as it is
// written, so that another attempt goes on where the last one broke off.
type transfer struct {
	chunkRange
	to io.Writer
}

func (t *transfer) Write(p []byte) (int, error) {
	n, err := t.to.Write(p)
	t.offset, t.length = t.offset+int64(n), t.length-int64(n)
	return n, err
}

// openChunk is a chunkstore.Remote. It reads from whichever node owns the table now.
func (n *Node) openChunk(
	ctx context.Context, t chunkstore.TableID, c *chunk.Chunk, offset, length int64,
) (io.ReadCloser, error) {
	if length < 0 {
		length = c.Bytes - offset
	}
	return startPipe(ctx, func(ctx context.Context, to io.Writer) error {
		rest := &transfer{chunkRange{t.Name, c.ID, c.Checksum, offset, length}, to}
		here := func() error { // the table has come to this node since the query began
			return copyChunk(ctx, rest, n.local.Tables.Table, rest.chunkRange)
		}
		there := func(ctx context.Context, owner Member) error {
			response, err := n.peers.send(ctx, owner, http.MethodGet, rest.path(), nil)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			return rest.receive(response, owner.Address)
		}
		return retryIfGone(n.route(ctx, t.Name, here, there))
	}), nil
}

// retryIfGone makes a chunk that the owner lacks a reason to try again. A node
// that takes a table over has none of the chunks that were written since its last roll.
func retryIfGone(err error) error {
	if errors.Is(err, table.ErrNoChunk) {
		return fmt.Errorf("%w: it was lost with the table's last node, or has passed history: "+
			"run the query again", table.ErrRemoteUnavailable)
	}
	return err
}

func (r chunkRange) path() string {
	return fmt.Sprintf("%s/%s/%d?checksum=%d&offset=%d&length=%d",
		chunkCall, r.table, r.id, r.checksum, r.offset, r.length)
}

// receive writes the rest of the range from the answer to a chunk call.
func (t *transfer) receive(response *http.Response, node string) error {
	var skip int64
	switch response.StatusCode {
	case http.StatusOK:
		skip = t.offset
	case http.StatusPartialContent:
	default:
		return errorIn(response.Header, node, fmt.Errorf("node %s no longer has it, or cannot read it", node))
	}
	_, err := io.CopyN(io.Discard, response.Body, skip)
	if err == nil {
		_, err = io.CopyN(t, response.Body, t.length)
	}
	switch {
	case errors.Is(err, io.ErrClosedPipe):
		return err // the reader has gone
	case err != nil:
		return errorIn(response.Trailer, node, fmt.Errorf("%w at %s: the chunk broke off", errPeerUnreachable, node))
	case response.StatusCode == http.StatusPartialContent:
		_, _ = io.Copy(io.Discard, response.Body) // at its end the connection can be used again
	}
	return nil
}

// errorIn returns the error that a header or a trailer holds, or else the other one.
func errorIn(fields http.Header, node string, otherwise error) error {
	message, err := strconv.Unquote(fields.Get(errorField))
	if err != nil {
		return otherwise
	}
	found := remoteError{message: fmt.Sprintf("on node %s, %s", node, message)}
	for _, e := range chunkErrors {
		if e.name == fields.Get(errorKindField) {
			found.kind = e.kind
		}
	}
	return found
}

func (n *Node) serveChunk(w http.ResponseWriter, r *http.Request) {
	sendChunk(w, r, n.local.Tables.Table)
}

// findTable returns one of this node's tables.
type findTable func(name string) (*table.Reader, bool)

// sendChunk answers a chunk call.
func sendChunk(w http.ResponseWriter, r *http.Request, find findTable) {
	number := func(text string) int64 {
		n, _ := strconv.ParseUint(text, 10, 64) // what is missing is zero
		return int64(n)
	}
	wanted := chunkRange{
		table: r.PathValue("table"), id: uint64(number(r.PathValue("id"))),
		checksum: uint32(number(r.FormValue("checksum"))),
		offset:   number(r.FormValue("offset")), length: number(r.FormValue("length")),
	}
	body := &chunkBody{w: w, status: http.StatusPartialContent}
	if wanted.length == 0 {
		body.status = http.StatusOK // a node of an earlier release asks for the whole
	}
	err := copyChunk(r.Context(), body, find, wanted)
	if err == nil {
		return
	}
	w.Header().Set(errorField, strconv.QuoteToASCII(err.Error()))
	if at := slices.IndexFunc(chunkErrors, func(e chunkError) bool { return errors.Is(err, e.kind) }); at >= 0 {
		w.Header().Set(errorKindField, chunkErrors[at].name)
	}
	if !body.began {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

// chunkBody sends the header of a successful answer with its first byte.
type chunkBody struct {
	w      http.ResponseWriter
	status int
	began  bool
}

func (b *chunkBody) Write(p []byte) (int, error) {
	if !b.began {
		b.began = true
		b.w.Header().Set("Trailer", errorField+", "+errorKindField)
		b.w.WriteHeader(b.status)
	}
	return b.w.Write(p)
}

// copyChunk writes a range of a chunk of one of this node's tables.
func copyChunk(ctx context.Context, to io.Writer, find findTable, wanted chunkRange) error {
	t, ok := find(wanted.table)
	if !ok {
		return table.ErrNotOwner
	}
	reader, err := t.OpenRanges(ctx, wanted.id)
	if err != nil {
		return err
	}
	defer reader.Close()
	if wanted.checksum != 0 && wanted.checksum != reader.Chunk().Checksum {
		return table.ErrNoChunk
	}
	return reader.CopyRange(to, wanted.offset, cmp.Or(wanted.length, reader.Chunk().Bytes-wanted.offset))
}
