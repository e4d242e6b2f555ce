package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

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

// backfill follows one table's lag over time.
type backfill struct {
	readings []lagReading
}

type lagReading struct {
	at  time.Time
	lag int64
}

// describe records the table's lag, and says how far it has come. The time left
// follows the fall of the lag, so it allows for what producers write meanwhile.
func (b *backfill) describe(t status.Table, now time.Time) string {
	b.readings = append(b.readings, lagReading{now, t.Lag})
	for now.Sub(b.readings[0].at) > rateWindow {
		b.readings = b.readings[1:]
	}
	read := t.LogRows + t.Rejects
	share := float64(read) / float64(max(read+t.Lag, 1))
	filled := int(share * barWidth)
	text := fmt.Sprintf("[%s%s] %d%%, %s %s to go",
		strings.Repeat("#", filled), strings.Repeat("-", barWidth-filled), int(100*share),
		humanize.Comma(t.Lag), english.PluralWord(int(t.Lag), "offset", ""))
	if first := b.readings[0]; first.lag > t.Lag {
		left := now.Sub(first.at).Seconds() * float64(t.Lag) / float64(first.lag-t.Lag)
		text += fmt.Sprintf(", about %s left", time.Duration(min(left, 1e9))*time.Second)
	}
	return text
}
