package worker

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"
)

// ErrMemory means that a query took more memory than a worker may have.
var ErrMemory = errors.New("out of memory")

// Refusal is DuckDB's message about a statement.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Worker is one child process. It serves one goroutine at a time.
type Worker struct {
	dir      string
	process  *exec.Cmd
	requests *gob.Encoder
	replies  *gob.Decoder
	ended    bool
	idle     *time.Timer
}

func start(ctx context.Context, parent string, settings Settings) (*Worker, error) {
	program := "/proc/self/exe" // it stays this build when an upgrade replaces the file
	err := os.MkdirAll(parent, 0o700)
	if err == nil && runtime.GOOS != "linux" {
		program, err = os.Executable()
	}
	w := &Worker{process: exec.Command(program, Argument)}
	if err == nil {
		w.dir, err = os.MkdirTemp(parent, "")
	}
	if err == nil {
		err = w.spawn()
	}
	if err != nil {
		_ = os.RemoveAll(w.dir)
		return nil, fmt.Errorf("start a process for SQL: %w", err)
	}
	if _, err := w.exchange(ctx, func() error { return w.requests.Encode(settings) }); err != nil {
		w.stop()
		return nil, err
	}
	return w, nil
}

func (w *Worker) spawn() error {
	// The gateway's variables may hold secrets.
	w.process.Args[0], w.process.Dir, w.process.Env = os.Args[0], w.dir, []string{"TZ=UTC"}
	in, inErr := w.process.StdinPipe()
	out, outErr := w.process.StdoutPipe()
	if err := errors.Join(inErr, outErr, os.Mkdir(filepath.Join(w.dir, Files), 0o700)); err != nil {
		return err
	}
	w.requests, w.replies = gob.NewEncoder(in), gob.NewDecoder(out)
	return w.process.Start()
}

// Path returns where the gateway finds a file that the worker knows by the name.
func (w *Worker) Path(name string) string { return filepath.Join(w.dir, name) }

// Call makes a request. If the context ends first, so does the process.
func (w *Worker) Call(ctx context.Context, request Request) (Reply, error) {
	return w.exchange(ctx, func() error { return w.requests.Encode(request) })
}

func (w *Worker) exchange(ctx context.Context, send func() error) (reply Reply, err error) {
	if ctx.Err() != nil {
		return reply, context.Cause(ctx)
	}
	spare := context.AfterFunc(ctx, func() { _ = w.process.Process.Kill() })
	if err = send(); err == nil {
		err = w.replies.Decode(&reply)
	}
	switch {
	case !spare():
		w.stop()
		return reply, context.Cause(ctx)
	case err != nil:
		if w.stop(); w.process.ProcessState.ExitCode() == ExitMemory {
			return reply, ErrMemory
		}
		return reply, fmt.Errorf("the query's process ended (%s): the gateway is unharmed, and the query may be tried again", w.process.ProcessState)
	case reply.Error != "":
		return reply, Refusal(reply.Error)
	}
	return reply, nil
}

// reset makes the worker forget its query and the files of that, or ends it.
func (w *Worker) reset() {
	const patience = 5 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	_, err := w.Call(ctx, Request{Op: End})
	var files []fs.DirEntry
	if err == nil {
		files, err = os.ReadDir(w.Path(Files))
	}
	for _, f := range files {
		err = errors.Join(err, os.Remove(filepath.Join(w.dir, Files, f.Name())))
	}
	if err != nil {
		w.stop()
	}
}

func (w *Worker) stop() {
	if !w.ended {
		w.ended = true
		_ = w.process.Process.Kill()
		_ = w.process.Wait()
		_ = os.RemoveAll(w.dir)
	}
}
