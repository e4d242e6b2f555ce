package catalog

import (
	"time"

	"github.com/frazil-io/frazil/internal/iceberg"
)

// DuckDB 1.5 ignores the current snapshot. It reads a plain SELECT as time
// travel to the start of its transaction, which comes before its loadTable request,
// and so before the commit that brings the table up to date for that request. The request does
// not tell that time, nor whether the query uses time travel, so one snapshot log must serve both.
const (
	// transactionAge is how long before a request its transaction may have begun, by
	// a clock that may be behind, and still read the current snapshot.
	transactionAge = 5 * time.Minute
	// statementAge is how long before a request a single statement may have begun.
	statementAge = 500 * time.Millisecond
)

// backdate returns a snapshot log in which the current snapshot has been so
// since transactionAge before the request arrived. Earlier times stay exact.
//
// A snapshot made since then keeps its own millisecond, so that travel to a
// snapshot's timestamp finds it. The exception is one so recent that the
// statement which is asking for the table could have begun in that millisecond.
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
		out = append(out, e)
		resume = max(resume, e.Millis+1)
	}
	return append(out, iceberg.LogEntry{Snapshot: current.Snapshot, Millis: resume})
}
