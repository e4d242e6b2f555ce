package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/frazil-io/frazil/internal/serve/api"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/clock"
)

const (
	pollEvery = time.Second
	barWidth  = 20
	// rateWindow is the period over which a backfill's rate is measured.
	rateWindow = 30 * time.Second
)

// showProgress replaces the line of progress, on a terminal only. Empty text erases it.
func showProgress(text string) {
	if canRedraw(os.Stderr) {
		// With wrapping off, a long line stays one line, which the next call can erase.
		fmt.Fprint(os.Stderr, "\r\x1b[K\x1b[?7l"+escapeControls(text)+"\x1b[?7h")
	}
}

// showWaiting shows for how long something has been under way, until done is called.
func showWaiting(what string) (done func()) {
	start := time.Now()
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		defer showProgress("")
		for clock.Sleep(ctx, pollEvery) {
			showProgress(fmt.Sprintf("%s… %s", what, time.Since(start).Round(time.Second)))
		}
	})
	return func() {
		stop()
		running.Wait()
	}
}

// showGatewaysProgress has a request show, on a terminal only, how far its table has come while
// the gateway waits for that to be filled. Call erase once the answer has begun.
func showGatewaysProgress(request *http.Request) (_ *http.Request, erase func()) {
	if !canRedraw(os.Stderr) {
		return request, func() {}
	}
	var isShown atomic.Bool
	trace := &httptrace.ClientTrace{Got1xxResponse: func(_ int, header textproto.MIMEHeader) error {
		if line := header.Get(api.ProgressHeader); line != "" {
			isShown.Store(true)
			showProgress(line)
		}
		return nil
	}}
	request.Header.Set(api.ProgressHeader, "true")
	return request.WithContext(httptrace.WithClientTrace(request.Context(), trace)), func() {
		if isShown.Load() {
			showProgress("")
		}
	}
}

// backfill follows how much one table has left to do: the rows of its task if it has one, and else its lag.
type backfill struct {
	// task is the kind of task that the readings are of, or empty if they are of the lag.
	task     status.TaskKind
	readings []reading
}

type reading struct {
	at   time.Time
	left int64
}

// describe records what the table has left to do, and says how far it has come. The time left
// follows the fall of that number, so it allows for what producers write meanwhile.
func (b *backfill) describe(t status.Table, now time.Time) string {
	if task := t.Task; task != nil {
		left := max(task.TotalRows-task.DoneRows, 0)
		return bar(task.DoneRows, left) + " " + task.String() + b.timeLeft(task.Kind, left, now)
	}
	read := t.LogRows + t.Rejects
	return fmt.Sprintf("%s %d%%, %s %s to go%s", bar(read, t.Lag), 100*read/max(read+t.Lag, 1),
		humanize.Comma(t.Lag), english.PluralWord(int(t.Lag), "offset", ""), b.timeLeft("", t.Lag, now))
}

func bar(done, left int64) string {
	filled := int(barWidth * done / max(done+left, 1))
	return "[" + strings.Repeat("#", filled) + strings.Repeat("-", barWidth-filled) + "]"
}

// timeLeft records a reading. It returns a phrase such as ", about 30s left", or "" if no end is in sight.
func (b *backfill) timeLeft(task status.TaskKind, left int64, now time.Time) string {
	if task != b.task {
		*b = backfill{task: task}
	}
	b.readings = append(b.readings, reading{now, left})
	for now.Sub(b.readings[0].at) > rateWindow {
		b.readings = b.readings[1:]
	}
	first := b.readings[0]
	if first.left <= left {
		return ""
	}
	seconds := now.Sub(first.at).Seconds() * float64(left) / float64(first.left-left)
	return fmt.Sprintf(", about %s left", time.Duration(min(seconds, 1e9))*time.Second)
}
