package table

import (
	"cmp"
	"time"
)

// ErasingWithin returns the options under which a row has left every file
// within d of the commit that supersedes it. Zero sets no deadline.
//
// A row leaves the current snapshot after half of d, and up to an eighth of that
// again. The snapshots that still hold it expire after a quarter of d, and up to a
// tenth of that again. That leaves a sixth of d for the work.
func (o Options) ErasingWithin(d time.Duration) Options {
	if d > 0 {
		o.eraseWithin = d
		o.History = min(o.History, d/4)
		o.LogRetention = min(o.LogRetention, d/2)
		o.Retention = min(cmp.Or(o.Retention, d), d/2)
	}
	return o
}

// leaseLimit returns for how long after a row was superseded a lease may keep it. The eighth that is left covers
// the wait for Maintain, which revokes the lease (1/64), the wait for the roll that removes the lake's copy
// (1/32), and the time for which that roll may fail before the status says that erasure is overdue (1/16).
func (o *Options) leaseLimit() time.Duration { return o.eraseWithin - o.eraseWithin/8 }

// hasErasableBefore reports whether the snapshot's files have a row whose time to be erased began before
// millis. That time begins when a row is superseded, or in a namespace with a retention when it is committed.
func (o *Options) hasErasableBefore(s *Snapshot, millis int64) bool {
	for ns, list := range s.Lists {
		hasRetention := o.retention(s, Namespace(ns)) > 0
		for _, p := range list.Parts {
			if p.hasSuperseded() && p.SupersededMillis < millis || hasRetention && p.OldestMillis < millis {
				return true
			}
		}
	}
	return false
}

// Erases reports whether superseded rows have a deadline.
func (o *Options) Erases() bool { return o.eraseWithin > 0 }
