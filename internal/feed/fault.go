package feed

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"strings"

	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// Fault is why a table has stopped reading its source, in words that say what to do.
type Fault struct {
	Cause   status.Cause
	Message string
	// IsOutage is set if the whole system that holds the source does not answer, so that a read should not wait.
	IsOutage bool
	// Tried is set if newer records may end the fault. It is where the source ended at the attempt that failed.
	Tried *End
}

// Faultf returns a fault with a formatted message.
func Faultf(cause status.Cause, format string, args ...any) *Fault {
	return &Fault{Cause: cause, Message: fmt.Sprintf(format, args...)}
}

func (f *Fault) Error() string { return f.Message }

// State returns whether the table is waiting, and will go on by itself, or is paused until someone acts.
func (f *Fault) State() status.State {
	switch f.Cause {
	case status.Kafka, status.Registry, status.NoLake, status.Blocked, status.Input:
		return status.Waiting
	case status.Rebuild:
		return status.Rebuilding
	default:
		return status.Paused
	}
}

// IsSourceUnavailable reports whether the fault ends as soon as the source answers again.
func (f *Fault) IsSourceUnavailable() bool { return f.Cause == status.Kafka || f.Cause == status.Input }

// MayEndBy reports whether the source has moved on since the fault, so that a read should wait for another attempt.
func (f *Fault) MayEndBy(end End) bool {
	return f != nil && f.Tried != nil && f.Tried.SourceID == end.SourceID && !Reaches(f.Tried.Offsets, end.Offsets)
}

// Loss is records that a table can no longer be sure to have.
type Loss struct {
	Cause status.Cause
	// Gaps has a sentence for each thing that was lost.
	Gaps []string
	// Evidence, if it is not nil, is a progress to commit at once, because the source may later hide the loss.
	Evidence *table.Progress
}

func (l *Loss) String() string { return strings.Join(l.Gaps, "; ") }

// WaysOut tells a user the two commands that end a table's pause for a loss.
func WaysOut(tableName string, terms Terms) string {
	return fmt.Sprintf("run `frazil accept-gap %s` to go on with the table marked incomplete, "+
		"or `frazil rebuild %[1]s` to start over from what %s has. "+
		"If that would drop rows, rebuild says how many, and drops them only with --force", tableName, terms.System)
}

// StartOver is the error with which Plan.Run asks for an empty table, because the rows that it has are
// of other columns or masks than the source now gives. Only a feed that can make every row again may ask.
type StartOver struct {
	// Mask identifies the masks of the rows to come. If it is a new one, the table's history goes too.
	Mask string
}

func (*StartOver) Error() string { return "the table must start over" }

// ErrPanic is wrapped by the error that Recover makes of a panic.
var ErrPanic = errors.New("internal error")

// Recover calls do, and turns a panic into an error, so that a bug which one table meets stops no other.
func Recover(log *slog.Logger, do func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			log.Error("internal error: please report it", "stack", string(debug.Stack()))
			err = fmt.Errorf("%w: %v", ErrPanic, p)
		}
	}()
	return do()
}
