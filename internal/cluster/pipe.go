package cluster

import (
	"context"
	"io"
	"time"
)

// pipeGraceTime is how long a closed pipe's writer may take to finish by itself. It lets the writer
// read the end of an HTTP answer, without which the connection could not be used again.
const pipeGraceTime = 100 * time.Millisecond

// pipe reads what a goroutine writes, and owns that goroutine.
type pipe struct {
	*io.PipeReader
	cancel context.CancelFunc
	done   chan struct{}
}

// startPipe runs write in a goroutine. The pipe gives its bytes, and then its error.
func startPipe(ctx context.Context, write func(context.Context, io.Writer) error) *pipe {
	from, to := io.Pipe()
	ctx, cancel := context.WithCancel(ctx)
	p := &pipe{from, cancel, make(chan struct{})}
	go func() {
		defer close(p.done)
		to.CloseWithError(write(ctx, to))
	}()
	return p
}

// Close ends the goroutine, and waits for it.
func (p *pipe) Close() error {
	defer p.cancel()
	err := p.PipeReader.Close()
	defer time.AfterFunc(pipeGraceTime, p.cancel).Stop()
	<-p.done
	return err
}
