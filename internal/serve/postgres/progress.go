package postgres

import (
	"context"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/table"
)

// noticeEvery is how often a statement that waits for a table says how far that has come.
// psql prints each notice on a line of its own, so more would flood the screen.
const noticeEvery = 5 * time.Second

// statementContext returns the context of one statement. While the statement waits for a table to be filled,
// the client is sent notices. The context ends if one cannot be sent, which is how a client is found to have gone.
func (c *session) statementContext() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(c.ctx)
	var (
		// The session's goroutine is waiting for the statement's tables, so only those compete for the connection.
		mu     sync.Mutex
		sentAt time.Time
	)
	notify := func(line string) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(sentAt) < noticeEvery {
			return
		}
		sentAt = time.Now()
		c.link.notify(line)
		if c.link.flush() != nil {
			cancel()
		}
	}
	return table.WithWaitHooks(ctx, table.WaitHooks{Progress: notify}), cancel
}
