package worker

import (
	"context"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/frazil-io/frazil/internal/failure"
)

var (
	// ErrMemory means that a query took more memory than a worker may have.
	ErrMemory = errors.New("out of memory")
	// ErrDisk means that a query had to spill, and could not.
	ErrDisk = errors.New("no room to spill")
)

// StatementError is DuckDB's message about a statement. Its kind is failure.Invalid.
type StatementError string

func (r StatementError) Error() string { return string(r) }

func (r StatementError) Unwrap() error { return failure.Invalid }

// Worker is one child process. It serves one goroutine at a time.
type Worker struct {
	dir      string
	borrows  bool
	process  *exec.Cmd
	requests *gob.Encoder
	replies  *gob.Decoder
	ended    bool
	// hasQuery is set while it has a transaction or a result that an End must drop.
	hasQuery bool
	loan     atomic.Pointer[loan] // nil between queries
	// serving counts the goroutines that send it files. The pool waits for them, so that no query has to.
	serving *sync.WaitGroup

	// The pool owns these.
	idle        *time.Timer
	idleSince   time.Time
	parked      bool
	parkedBytes int64
}

func start(ctx context.Context, parent string, settings Settings, serving *sync.WaitGroup) (*Worker, error) {
	w := &Worker{dir: filepath.Join(parent, rand.Text()), borrows: settings.Borrows, serving: serving}
	settings.SpillDir = w.dir
	if !w.borrows {
		settings.SpillDir = filepath.Join(w.dir, "spill")
	}
	if err := w.spawn(); err != nil {
		_ = os.RemoveAll(w.dir)
		return nil, fmt.Errorf("start a process for SQL: %w", err)
	}
	if _, err := w.exchange(ctx, func() error { return w.requests.Encode(settings) }); err != nil {
		w.stop()
		return nil, err
	}
	return w, nil
}

// spawn writes nothing to disk for a worker that borrows its files, so that it works on a full one.
func (w *Worker) spawn() (err error) {
	program := "/proc/self/exe" // it stays this build when an upgrade replaces the file
	if runtime.GOOS != "linux" {
		program, err = os.Executable()
		if err != nil {
			return err
		}
	}
	w.process = exec.Command(program, Argument)
	// A signal to the gateway's group, such as SIGHUP, would end a worker that has yet to ignore it.
	w.process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// The gateway's variables may hold secrets.
	w.process.Args[0] = os.Args[0]
	w.process.Env = []string{"TZ=UTC"}
	if w.borrows {
		ours, theirs, err := socketPair()
		if err != nil {
			return err
		}
		defer theirs.Close()
		w.serving.Go(func() { w.serveFiles(ours) }) // it ends when the worker's socket closes
		// There, the folder that DuckDB is allowed to read cannot be a real one.
		w.process.Dir = "/proc"
		w.process.ExtraFiles = []*os.File{theirs}
	} else {
		w.process.Dir = w.dir
		if err := os.MkdirAll(w.Path(Files), 0o700); err != nil {
			return err
		}
	}
	in, inErr := w.process.StdinPipe()
	out, outErr := w.process.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	w.requests, w.replies = gob.NewEncoder(in), gob.NewDecoder(out)
	return w.process.Start()
}

// Path returns where the gateway finds a file that the worker knows by the name.
func (w *Worker) Path(name string) string { return filepath.Join(w.dir, name) }

// Call makes a request. If the context ends first, so does the process.
func (w *Worker) Call(ctx context.Context, request Request) (Reply, error) {
	reply, err := w.exchange(ctx, func() error { return w.requests.Encode(request) })
	leavesNothing := request.PlanID != 0 && !reply.More && err == nil
	w.hasQuery = request.Op != End && (w.hasQuery || !leavesNothing)
	return reply, err
}

func (w *Worker) exchange(ctx context.Context, send func() error) (reply Reply, err error) {
	if ctx.Err() != nil {
		return reply, context.Cause(ctx)
	}
	stopKill := context.AfterFunc(ctx, func() { _ = w.process.Process.Kill() })
	if err = send(); err == nil {
		err = w.replies.Decode(&reply)
	}
	switch {
	case !stopKill():
		w.stop()
		return reply, context.Cause(ctx)
	case err != nil:
		w.stop()
		if w.process.ProcessState.ExitCode() == ExitMemory {
			return reply, ErrMemory
		}
		return reply, fmt.Errorf("the query's process ended (%s): "+
			"the gateway is unharmed, and the query may be tried again", w.process.ProcessState)
	case reply.Error != "":
		return reply, w.explain(reply.Error)
	}
	return reply, nil
}

// explain returns the cause behind DuckDB's message, where the gateway knows it better.
func (w *Worker) explain(message string) error {
	if l := w.loan.Load(); l != nil {
		if cause := l.failure.Load(); cause != nil {
			return *cause
		}
	}
	if strings.Contains(message, "IO Error") && strings.Contains(message, filepath.Dir(w.dir)) {
		w.stop() // after a failed write, DuckDB runs out of memory in queries that would have fitted
		return ErrDisk
	}
	return StatementError(message)
}

// memoryBytes returns the memory that the process has to itself, and false if the system does not tell.
func (w *Worker) memoryBytes() (int64, bool) {
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", w.process.Process.Pid))
	return PrivateBytes(statm), err == nil
}

// PrivateBytes returns a process's own memory, given the contents of its statm file in /proc.
func PrivateBytes(statm []byte) int64 {
	var size, resident, shared int64
	_, _ = fmt.Sscan(string(statm), &size, &resident, &shared)
	return (resident - shared) * int64(os.Getpagesize())
}

// reset makes the worker forget its query and its files. If that fails, it ends the worker.
func (w *Worker) reset() {
	const timeout = 5 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	w.endLoan() // DuckDB may be waiting for a file
	_, err := w.Call(ctx, Request{Op: End})
	var files []fs.DirEntry
	if err == nil && !w.borrows {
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
