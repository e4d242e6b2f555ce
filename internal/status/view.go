package status

// View is the part of a table's status that only a materialized view has.
type View struct {
	// SQL is empty for a caller who may not read the view. Dialect says whose meaning it has.
	SQL     string `json:"sql,omitzero"`
	Dialect string `json:"dialect,omitzero"`
	// Inputs are the tables and views that the query names.
	Inputs []string `json:"inputs,omitzero"`
	// Method is the most work that a change of an input can take, and Reason says why.
	// Both are empty until every input has a schema.
	Method Method `json:"method,omitzero"`
	Reason string `json:"reason,omitzero"`
	// Helpers names the columns that the view stores beside its query's. Its readers see them too.
	Helpers []string `json:"helpers,omitzero"`
	// Snapshots has the snapshot of each table that the view's rows were made from, also through other views.
	Snapshots map[string]uint64 `json:"snapshots,omitzero"`
	// Refreshes counts the times that this process has brought the view up to date.
	// FullRuns counts those of them that ran the whole query, and LastFullRun says why the last one did.
	Refreshes   int64  `json:"refreshes"`
	FullRuns    int64  `json:"full_runs"`
	LastFullRun string `json:"last_full_run,omitzero"`
}

// Method is how a view is kept up to date.
type Method string

// The methods, from the least work to the most.
const (
	ChangedRows   Method = "changed_rows"   // the query runs over the rows that changed
	MatchingRows  Method = "matching_rows"  // and over the rows that those join to
	TouchedGroups Method = "touched_groups" // it runs over every row of the groups that a change is in
	FullRun       Method = "full_run"       // it runs over every row, and the difference is stored
)
