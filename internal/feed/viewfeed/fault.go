package viewfeed

import (
	"errors"
	"strings"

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
		message = withoutValues(refusal)
	}
	return feed.Faultf(status.Query, "its query fails: %s. The view keeps its rows, and tries again when its inputs "+
		"or its definition change", strings.TrimRight(message, ". "))
}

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
		message = kind + " Error: " + rest[:strings.IndexAny(rest+":", `'"([{:-0123456789`)]
	case "Invalid Input": // error() raises these, with any text
		message = kind + " Error"
	default:
		message = "a value is not valid (SQLSTATE " + refusal.Code + ")"
	}
	return strings.TrimSpace(message) + "... Run the query itself to see the value"
}
