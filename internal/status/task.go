package status

import (
	"fmt"

	"github.com/dustin/go-humanize"
)

// Task is how far a table has come with work whose size is known in rows.
type Task struct {
	Kind      TaskKind `json:"kind"`
	DoneRows  int64    `json:"done_rows"`
	TotalRows int64    `json:"total_rows"`
}

// TaskKind says what a table does to each row.
type TaskKind string

// The kinds of task.
const (
	Listing    TaskKind = "listing"    // reading the manifests of start_from, counted in their files' rows
	Preparing  TaskKind = "preparing"  // reading the delete files of start_from
	Importing  TaskKind = "importing"  // copying the table of start_from
	Checking   TaskKind = "checking"   // finding what changed settings would do to the stored rows
	Rewriting  TaskKind = "rewriting"  // copying the stored rows, for changed settings or a wider column
	Retrying   TaskKind = "retrying"   // decoding the rejects again
	Indexing   TaskKind = "indexing"   // building the key index from the stored rows
	Refreshing TaskKind = "refreshing" // storing the rows of a view's query, whose number is not known before
)

// String describes the task, as in "importing 1,000 of 4,000 rows (25%)".
func (t Task) String() string {
	if t.Kind == Refreshing {
		return fmt.Sprintf("%s, with %s rows so far", t.Kind, humanize.Comma(t.DoneRows))
	}
	return fmt.Sprintf("%s %s of %s rows (%d%%)",
		t.Kind, humanize.Comma(t.DoneRows), humanize.Comma(t.TotalRows), 100*t.DoneRows/max(t.TotalRows, 1))
}
