package table

import (
	"cmp"
	"time"
)

// ErasingWithin returns the options under which a row has left every file
// within d of the commit that supersedes it. Zero sets no deadline.
//
// A row leaves the current snapshot after half of d, and up to an eighth of that
// again. The snapshots that still hold it go after a quarter of d, and up to a
// tenth of that again. That leaves a sixth of d for the work.
func (o Options) ErasingWithin(d time.Duration) Options {
	if d > 0 {
		o.eraseWithin, o.History = d, min(o.History, d/4)
		o.LogRetention, o.Retention = min(o.LogRetention, d/2), min(cmp.Or(o.Retention, d), d/2)
	}
	return o
}

// dueForErasure returns a live chunk that has held a dead row for too long.
// The other views let go of their rows by retention.
func (t *Table) dueForErasure(s *Snapshot) (Part, bool) {
	limit := t.now().Add(-t.options.eraseWithin / 2).UnixMilli()
	for _, p := range s.Lists[Live].Parts {
		if t.options.eraseWithin > 0 && p.Older.At != 0 && p.SupersededMillis <= limit && t.damage(p.ID) == nil {
			return p, true
		}
	}
	return Part{}, false
}

// Erasures returns a number that changes whenever rows may have been erased.
func (t *Table) Erasures() uint64 {
	if t.options.eraseWithin == 0 {
		return 0
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.history.base.ID
}

// EraseOverdue reports whether a file may hold a row past its deadline.
// All files are those of the base, and of the commits after it.
func (t *Table) EraseOverdue() bool {
	within, now := t.options.eraseWithin, t.now()
	if stuck := t.stuckMillis.Load(); within == 0 || stuck != 0 && now.Sub(time.UnixMilli(stuck)) > within/8 {
		return within > 0
	}
	if t.leasedPastExpiry(within / 8) {
		return true
	}
	limit := now.Add(-within).UnixMilli()
	t.mu.RLock()
	defer t.mu.RUnlock()
	for v, list := range t.history.base.Lists {
		for _, p := range list.Parts {
			if p.Older.At != 0 && p.SupersededMillis < limit || t.retention(t.history.base, Namespace(v)) > 0 && p.OldestMillis < limit {
				return true
			}
		}
	}
	for _, c := range t.history.commits {
		if c.header.Cause != ExpireSnapshots {
			return c.header.Millis < limit
		}
	}
	return false
}
