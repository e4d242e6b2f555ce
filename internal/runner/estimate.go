package runner

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// estimate tells how long some work will still take, from how fast it has gone since it was first seen.
type estimate struct {
	work      string
	firstAt   time.Time
	firstLeft int64
}

// describe records how much of the work is left. It returns a phrase such as ", about 30s left", or "" at first.
func (e *estimate) describe(work string, left int64, now time.Time) string {
	if work != e.work || left > e.firstLeft {
		*e = estimate{work: work, firstAt: now, firstLeft: left}
	}
	if left == e.firstLeft {
		return ""
	}
	const mostSeconds = 1e9 // more would overflow a duration
	seconds := now.Sub(e.firstAt).Seconds() * float64(left) / float64(e.firstLeft-left)
	return fmt.Sprintf(", about %s left", time.Duration(min(seconds+1, mostSeconds))*time.Second)
}

func describeOffsetsLeft(left int64) string {
	return fmt.Sprintf("%s %s to go", humanize.Comma(left), english.PluralWord(int(left), "offset", ""))
}
