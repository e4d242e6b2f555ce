package column

// ImportedPartition is the partition of a row that was imported, and so has no record. Such a row has no timestamp.
const ImportedPartition = -1

// A reject usually holds a record. One that holds a row, as JSON, has a reason that starts with one of these.
const (
	// RowReason is for an imported or a stored row that did not convert. It can be tried again.
	RowReason = "a row that has no record did not convert: "
	// SupersededRowReason is for a row that only the log had. It must never become live.
	SupersededRowReason = "an earlier version of a row did not convert: "
)
