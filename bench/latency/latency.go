// Package latency summarizes the times that a benchmark has measured.
package latency

import (
	"slices"
	"time"
)

// Millis returns a percentile of some times, in milliseconds. It sorts them.
func Millis(all []time.Duration, percentile int) float64 {
	slices.Sort(all)
	return all[len(all)*percentile/100].Seconds() * 1000
}
