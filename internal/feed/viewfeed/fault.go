package viewfeed

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/status"
)

// asFault returns the fault that pauses a view if an error is that of its query, and any other error as it is.
func asFault(err error) error {
	if !errors.Is(err, failure.Invalid) {
		return err
	}
	message := err.Error()
	if refusal, ok := errors.AsType[*query.Error](err); ok {
		message = "its query fails: " + withoutValues(refusal)
	}
	return feed.Faultf(status.Query, "%s. The view keeps any rows that it has, and tries again when its inputs "+
		"or its definition change", strings.TrimRight(message, ". "))
}

// faultOfQuery returns nil unless the error is one that asFault has made.
func faultOfQuery(err error) *feed.Fault {
	if fault, ok := errors.AsType[*feed.Fault](err); ok && fault.Cause == status.Query {
		return fault
	}
	return nil
}

// startOfValue finds where a message may begin to quote a value.
var startOfValue = regexp.MustCompile(`['"(\[{:-]|\b[0-9]|$`)

// withoutValues cuts DuckDB's message short before anything that may come from a row. The
// status and the log are read by people who may not read the inputs.
func withoutValues(refusal *query.Error) string {
	message, _, _ := strings.Cut(refusal.Message, "\n\nLINE ") // which is of the SQL that the plan has written
	if !strings.HasPrefix(refusal.Code, "22") {
		return strings.Join(strings.Fields(message), " ")
	}
	kind, rest, _ := strings.Cut(message, " Error: ")
	switch kind {
	case "Conversion", "Out of Range":
		message = kind + " Error: " + rest[:startOfValue.FindStringIndex(rest)[0]]
	case "Invalid Input": // error() raises these, with any text
		message = kind + " Error"
	default:
		message = "a value is not valid (SQLSTATE " + refusal.Code + ")"
	}
	return strings.TrimSpace(message) + "... Run the query itself to see the value, as one who may read its inputs"
}

// failedRefresh keeps a query that has failed from being run again too soon.
type failedRefresh struct {
	fault *feed.Fault
	tried feed.End
	// Until notBefore it is not run again at all. Until sameNotBefore it is run again only over other snapshots.
	notBefore, sameNotBefore time.Time
}

const (
	// quickFailure is the longest that a query may take to fail, for reads to wait while it is tried over newer rows.
	quickFailure = 250 * time.Millisecond
	// restPerFailure is how many times as long as it took to fail a slower query is not run again.
	restPerFailure = 10
	// sameRetry is for a query that may have lacked only disk or memory.
	sameRetry = time.Minute
)

func newFailedRefresh(fault *feed.Fault, tried feed.End, took time.Duration) failedRefresh {
	notBefore := time.Now()
	if took <= quickFailure {
		fault.Tried = &tried
	} else {
		notBefore = notBefore.Add(restPerFailure * took)
	}
	return failedRefresh{fault, tried, notBefore, notBefore.Add(sameRetry)}
}

// stands reports whether it is too soon to try the query over the snapshots at an end.
func (r *failedRefresh) stands(end feed.End) bool {
	isSame := end.SourceID == r.tried.SourceID && end.SourceCluster == r.tried.SourceCluster &&
		slices.Equal(end.Offsets, r.tried.Offsets)
	now := time.Now()
	return end.SourceID == r.tried.SourceID && now.Before(r.notBefore) || isSame && now.Before(r.sameNotBefore)
}
