package cluster

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/frazil-io/frazil/internal/read/changes"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/memory"
)

// relayedCopies is how many copies of a relayed batch are in memory: as it came, unpacked,
// and on its way to the client.
const relayedCopies = 3

// changesQuestion is a changes.Request. InParts is as in a lookupQuestion.
type changesQuestion struct {
	changes.Request
	InParts bool
	// RelayBytes, if set, is about the most memory that the asking node has for a batch, with its copies.
	RelayBytes int64
}

// packedBatch is a batch whose columns are an Arrow stream.
type packedBatch struct {
	Fields   []schema.Field
	Arrow    []byte
	Position changes.Position
	Stale    string
	// Rest is how many bytes of Arrow follow, in frames that have nothing else.
	Rest int
}

// Changes is a changes.Func for every table. A stream ends when its table moves.
func (n *Node) Changes(ctx context.Context, r changes.Request, send func(changes.Batch) error) error {
	to := &relay{send: send, disconnect: r.Disconnect, loan: n.Memory.Relayed.Loan()}
	defer to.loan.Release()
	finalIfBegun := func(err error) error {
		if to.began && err != nil {
			return finalError{err}
		}
		return err
	}
	here := func() error { return finalIfBegun(n.local.Changes(ctx, r, to.forward)) }
	return n.route(ctx, r.Table, here, func(ctx context.Context, owner Member) error {
		defer to.drop()
		// Each further stream asks for smaller batches, so that all 256 fit in the share if they stall.
		open := n.relaying.Add(1)
		defer n.relaying.Add(-1)
		question := changesQuestion{r, true, max(n.Memory.Relayed.Size()/(8*open), memory.FreeBytes*3/4)}
		return finalIfBegun(askStream(ctx, n.peers, owner, changesCall, question, func(part packedBatch) error {
			return to.take(ctx, part)
		}))
	})
}

// relay gives a client the batches of another node.
type relay struct {
	send       func(changes.Batch) error
	disconnect func()
	loan       *memory.Loan
	began      bool
	// batch is the one that is coming, if its Rest is not zero.
	batch packedBatch
}

func (r *relay) forward(b changes.Batch) error {
	r.began = true
	return r.send(b)
}

func (r *relay) take(ctx context.Context, part packedBatch) error {
	if r.batch.Rest > 0 {
		r.batch.Arrow = append(r.batch.Arrow, part.Arrow...)
		r.batch.Rest -= len(part.Arrow)
	} else {
		wait := r.loan.Wait
		if r.began {
			wait = r.loan.WaitLong
		}
		if err := wait(ctx, relayedCopies*int64(len(part.Arrow)+part.Rest)); err != nil {
			return err
		}
		r.batch = part
		r.batch.Arrow = slices.Grow(part.Arrow, part.Rest)
	}
	if r.batch.Rest > 0 {
		return nil
	}
	defer r.drop()
	b, err := r.batch.unpack()
	if err != nil {
		return err
	}
	r.loan.Watch(r.disconnect)
	return r.forward(b)
}

func (r *relay) drop() {
	r.batch = packedBatch{}
	r.loan.Release()
}

// answerChanges streams a table of this node to another.
func (n *Node) answerChanges(ctx context.Context, q changesQuestion, to reply[packedBatch]) error {
	q.Disconnect = to.sender.Disconnect
	return n.local.Changes(ctx, q.Request, func(b changes.Batch) error {
		for piece := range split(b, q.RelayBytes/relayedCopies) {
			if err := sendBatch(piece, q.InParts, to); err != nil {
				return err
			}
		}
		return nil
	})
}

// split cuts a batch into pieces of about so many bytes, which share its memory. Zero is any size.
func split(b changes.Batch, pieceBytes int64) iter.Seq[changes.Batch] {
	var bytes int64
	for _, c := range b.Columns {
		bytes += int64(c.Data().SizeInBytes())
	}
	rows := int64(b.Len())
	if pieceBytes == 0 || bytes <= pieceBytes || rows <= 1 {
		return slices.Values([]changes.Batch{b})
	}
	pieceRows := max(rows*pieceBytes/bytes, 1)
	return func(yield func(changes.Batch) bool) {
		for from := int64(0); from < rows; from += pieceRows {
			piece := changes.Batch{Fields: b.Fields}
			for _, c := range b.Columns {
				piece.Columns = append(piece.Columns, array.NewSlice(c, from, min(from+pieceRows, rows)))
			}
			if !yield(piece) {
				return
			}
		}
	}
}

func sendBatch(b changes.Batch, inParts bool, to reply[packedBatch]) error {
	packed, err := pack(b)
	if err != nil {
		return err
	}
	var rest []byte
	if inParts && len(packed.Arrow) > partBytes {
		rest = packed.Arrow
		packed.Arrow, packed.Rest = nil, len(rest)
	}
	if err := to.send(packed); err != nil {
		return err
	}
	for part := range slices.Chunk(rest, partBytes) {
		if err := to.send(packedBatch{Arrow: part}); err != nil {
			return err
		}
	}
	return nil
}

func pack(b changes.Batch) (packedBatch, error) {
	var out bytes.Buffer
	w := ipc.NewWriter(&out, ipc.WithSchema(b.Arrow()))
	err := errors.Join(w.Write(array.NewRecordBatch(b.Arrow(), b.Columns, int64(b.Len()))), w.Close())
	return packedBatch{Fields: b.Fields, Arrow: out.Bytes(), Position: b.Position, Stale: b.Stale}, err
}

func (p packedBatch) unpack() (changes.Batch, error) {
	r, err := ipc.NewReader(bytes.NewReader(p.Arrow))
	if err != nil {
		return changes.Batch{}, err
	}
	record, err := r.Read()
	if err != nil {
		return changes.Batch{}, err
	}
	return changes.Batch{Fields: p.Fields, Columns: record.Columns(), Position: p.Position, Stale: p.Stale}, nil
}
