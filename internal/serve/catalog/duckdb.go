package catalog

import (
	"time"

	"github.com/frazil-io/frazil/internal/iceberg"
)

// DuckDB 1.5 ignores the current snapshot. It reads a plain SELECT as time
// travel to the start of its transaction, which comes before the load, and so
// before the commit that the load's barrier makes. The request does not tell
// that time, nor whether the query travels, so one snapshot log must serve both.
const (
	// transactionAge is how long before a load its transaction may have begun, by
	// a clock that may be behind, and still read the current snapshot.
	transactionAge = 5 * time.Minute
	// statementAge is how long before a load a single statement may have begun.
	statementAge = 500 * time.Millisecond
)

// backdate returns a snapshot log in which the current snapshot has been so
// since transactionAge before the load arrived. Earlier times stay exact.
//
// A snapshot made since then keeps its own millisecond, so that travel to a
// snapshot's timestamp finds it. The exception is one so recent that the
// statement which is loading the table could have begun in that millisecond.
func backdate(log []iceberg.LogEntry, arrived time.Time) []iceberg.LogEntry {
	since, recent := arrived.Add(-transactionAge).UnixMilli(), arrived.Add(-statementAge).UnixMilli()
	current := log[len(log)-1]
	if current.Millis <= since {
		return log
	}
	var out []iceberg.LogEntry
	resume := since // when the current snapshot next takes over
	for _, e := range log[:len(log)-1] {
		if e.Millis >= recent {
			break
		}
		if e.Millis > resume {
			out = append(out, iceberg.LogEntry{Snapshot: current.Snapshot, Millis: resume})
		}
		out, resume = append(out, e), max(resume, e.Millis+1)
	}
	return append(out, iceberg.LogEntry{Snapshot: current.Snapshot, Millis: resume})
}
