package worker

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync/atomic"

	"github.com/frazil-io/frazil/internal/table/chunkstore"
)

// Opener opens a file that a query was given, by the name that it has in the query.
type Opener func(ctx context.Context, name string) (*chunkstore.RangeReader, error)

// loan is the gateway's side of the files of one query.
type loan struct {
	ctx  context.Context
	end  context.CancelFunc
	open Opener
	// failure is why the first file could not be read. DuckDB knows only that it could not.
	failure atomic.Pointer[error]
}

// Lend lets the worker read files as its query comes to them, until the
// context ends or the worker is given back.
func (w *Worker) Lend(ctx context.Context, open Opener) {
	l := &loan{open: open}
	l.ctx, l.end = context.WithCancel(ctx)
	w.loan.Store(l)
}

func (w *Worker) endLoan() {
	if l := w.loan.Swap(nil); l != nil {
		l.end()
	}
}

// serveFiles answers the worker's requests to open files, until it ends.
func (w *Worker) serveFiles(requests *net.UnixConn) {
	defer requests.Close()
	buffer := make([]byte, 1024)
	for {
		name, file, err := receive(requests, buffer)
		if err != nil {
			return
		}
		l := w.loan.Load()
		if file == nil || l == nil {
			_ = file.Close() // it may be nil
			continue
		}
		fileName := string(name) // the next request overwrites the buffer
		w.serving.Go(func() { l.serve(file, fileName) })
	}
}

// serve answers the requests for one open file.
func (l *loan) serve(file *os.File, name string) {
	socket, err := socketOf(file)
	if err != nil {
		l.fail(err)
		return
	}
	defer socket.Close()
	// The worker must not wait for a read that does not watch the context.
	stop := context.AfterFunc(l.ctx, func() { _ = socket.Close() })
	defer stop()
	reader, err := l.open(l.ctx, name)
	if err != nil {
		l.fail(err)
		return
	}
	defer reader.Close()
	if err := serveChunk(socket, reader); err != nil {
		l.fail(err)
	}
}

func (l *loan) fail(err error) {
	if l.ctx.Err() == nil {
		l.failure.CompareAndSwap(nil, &err)
	}
}

// serveChunk returns once the worker has closed the file.
func serveChunk(socket *net.UnixConn, reader *chunkstore.RangeReader) error {
	sent, err := sendIfLocal(socket, reader)
	if err == nil && !sent {
		_, err = socket.Write(binary.BigEndian.AppendUint64([]byte{messageRemote}, uint64(reader.BlockBytes())))
	}
	request := make([]byte, 16)
	for err == nil {
		if _, err := io.ReadFull(socket, request); err != nil {
			return nil
		}
		sent, err = sendIfLocal(socket, reader)
		if err == nil && !sent {
			offset, length := binary.BigEndian.Uint64(request), binary.BigEndian.Uint64(request[8:])
			err = reader.CopyRange(&byteMessages{socket: socket}, int64(offset), int64(length))
		}
	}
	return err
}

// sendIfLocal hands over the chunk's file if that is on disk. The worker then reads it with no help.
func sendIfLocal(socket *net.UnixConn, reader *chunkstore.RangeReader) (sent bool, err error) {
	local, err := reader.Local()
	file, ok := local.(*os.File)
	if err != nil || !ok {
		return false, err
	}
	return true, sendWithFile(socket, []byte{messageLocal}, file)
}

// byteMessages writes bytes as messages.
type byteMessages struct {
	socket *net.UnixConn
	buffer []byte
}

func (b *byteMessages) Write(p []byte) (int, error) {
	for piece := range slices.Chunk(p, maxMessageBytes) {
		b.buffer = append(append(b.buffer[:0], messageBytes), piece...)
		if _, err := b.socket.Write(b.buffer); err != nil {
			return 0, fmt.Errorf("send a chunk to the query's process: %w", err)
		}
	}
	return len(p), nil
}
