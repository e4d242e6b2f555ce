package redis

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/frazil-io/frazil/internal/system/memory"
)

const (
	// bufferBytes is what each connection has for its commands. A longer one takes a loan.
	bufferBytes = 8 << 10
	// argBytes is the memory of an argument, beside its text.
	argBytes = 24
	// mediumBytes and fewArgs bound most of the commands that outgrow the buffer, and any sign-in.
	mediumBytes = 64 << 10
	fewArgs     = 2048
)

var (
	errTooLong          = errors.New("a command has at most 1 MiB")
	errLongBeforeSignIn = errors.New("sign in before sending a long command")
)

// reader reads a connection's commands. The library's own would keep the buffer
// of its longest command permanently, and takes memory by the square of an inline one's length.
type reader struct {
	from       io.Reader
	loan       *memory.Loan
	disconnect func()

	// pending is the input that is not parsed yet. It lies in buffer, or while a
	// long command is read in an array that the loan counts as longBytes.
	buffer, pending []byte
	longBytes       int64
	args            [][]byte
	commands        [][][]byte
}

// newReader returns a reader that calls disconnect if its client keeps the loan from others.
func newReader(from io.Reader, loan *memory.Loan, disconnect func()) *reader {
	return &reader{from: from, loan: loan, disconnect: disconnect, buffer: make([]byte, bufferBytes)}
}

// read returns the commands that have come, each as its arguments, and waits if
// there is none. They are good until the next call. An error follows the commands, and is final.
func (r *reader) read(ctx context.Context, signedIn bool) ([][][]byte, error) {
	r.dropCommands()
	for {
		if err := r.parsePending(); err != nil || len(r.commands) > 0 {
			return r.commands, err
		}
		if len(r.pending) == cap(r.pending) {
			if err := r.grow(ctx, signedIn); err != nil {
				return nil, err
			}
		}
		// No more than a buffer is read at a time, so that what follows a long command fits in one.
		room := r.pending[len(r.pending):min(len(r.pending)+bufferBytes, cap(r.pending))]
		r.loan.Watch(r.disconnect)
		n, err := r.from.Read(room)
		r.pending = r.pending[:len(r.pending)+n]
		if n == 0 && err != nil {
			return nil, err
		}
	}
}

// dropCommands frees the memory of the commands that were answered.
func (r *reader) dropCommands() {
	r.pending = r.buffer[:copy(r.buffer, r.pending)]
	r.args, r.commands = r.args[:0], r.commands[:0]
	if r.longBytes > 0 || cap(r.args) > fewArgs {
		r.loan.Shrink(r.loan.Used() - r.longBytes)
		r.args = nil
		r.commands = nil
		r.longBytes = 0
	}
	if !r.loan.Holds() {
		r.loan.StopWatching()
	}
}

// parsePending moves the whole commands from pending to commands.
func (r *reader) parsePending() error {
	for len(r.pending) > 0 {
		first := len(r.args)
		args, size, err := parseCommand(r.args, r.pending)
		if size == 0 {
			return err
		}
		r.args = args
		r.pending = r.pending[size:]
		if len(args) > first {
			r.commands = append(r.commands, args[first:len(args):len(args)])
		}
	}
	return nil
}

// grow makes room for more of a command.
func (r *reader) grow(ctx context.Context, signedIn bool) error {
	switch {
	case len(r.pending) < bufferBytes: // blank lines came before it
		r.dropCommands()
		return nil
	case len(r.pending) >= maxCommandBytes:
		return errTooLong
	}
	// There are only two steps, so that no client waits for memory while it holds much of it.
	size := mediumBytes
	if len(r.pending) >= mediumBytes || maxArgsOf(r.pending, maxCommandBytes) > fewArgs {
		size = maxCommandBytes
	}
	if size > mediumBytes && !signedIn {
		return errLongBeforeSignIn
	}
	more := int64(size+argBytes*maxArgsOf(r.pending, size)) - r.longBytes
	if err := r.loan.Wait(ctx, more); err != nil {
		return err
	}
	r.longBytes += more
	r.pending = append(make([]byte, 0, size), r.pending...)
	return nil
}

// maxArgsOf returns how many arguments a command may have, if it starts so and has up to size bytes.
func maxArgsOf(start []byte, size int) int {
	if start[0] != '*' {
		return size / len("a ")
	}
	line, _, _ := bytes.Cut(start, []byte("\r\n"))
	count, _ := parseLength(line[1:])
	return min(count, size/len("$0\r\n\r\n"))
}
