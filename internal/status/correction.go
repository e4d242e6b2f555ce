package status

// Correction is the answer of POST /api/v1/tables/{table}/rebuild?from=stored.
type Correction struct {
	Table string `json:"table"`
	// Changes has a sentence for each thing that the settings change. It is empty if there is nothing to do.
	Changes []string `json:"changes"`
	// Applied is set if the table has been changed, which it never is by a dry run.
	Applied bool `json:"applied"`
	// RowsBefore and RowsAfter count the live rows.
	RowsBefore int64 `json:"rows_before"`
	RowsAfter  int64 `json:"rows_after"`
	// Rejected counts the live rows that do not convert, and so become rejects. RejectedFromLog
	// counts the earlier versions of rows that do not. Examples describes the first few, by their offsets.
	Rejected        int64    `json:"rejected"`
	RejectedFromLog int64    `json:"rejected_from_log"`
	Examples        []string `json:"examples,omitzero"`
	// MergedAway counts the live rows that lose their key to another row, and Revived the rows that become live again.
	MergedAway int64 `json:"merged_away"`
	Revived    int64 `json:"revived"`
	// Losses has a sentence for each thing that would be lost, and so needs force.
	Losses []string `json:"losses,omitzero"`
}

// Retry is the answer of POST /api/v1/tables/{table}/retry.
type Retry struct {
	Table string `json:"table"`
	// Accepted counts the rejects that now decode, and have left the namespace rejected.
	// Superseded counts those of their rows that are only in the log, because their keys have later ones.
	Accepted   int64 `json:"accepted"`
	Superseded int64 `json:"superseded"`
	// Rejected counts the others, and Reasons says why they stay, for the commonest few reasons.
	Rejected int64         `json:"rejected"`
	Reasons  []RetryReason `json:"reasons,omitzero"`
}

// RetryReason is why some rejects stay rejected.
type RetryReason struct {
	Reason  string `json:"reason"`
	Rejects int64  `json:"rejects"`
}
