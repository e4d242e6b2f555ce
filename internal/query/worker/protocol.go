// Package worker runs DuckDB in child processes of the gateway's own binary.
//
// DuckDB's memory limit does not count every allocation, some of its functions
// cannot be interrupted, and a fault in it ends its process. In a child, each of
// those costs one query, and ingest goes on.
package worker

import (
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/table/chunkstore"
)

// Argument is the one argument that makes the binary a worker.
const Argument = "sql-worker"

// ExitMemory is the exit code of a worker that outgrew its memory.
const ExitMemory = 3

// Settings is the first message to a worker, which answers with a Reply. All
// messages are gobs, on its standard input and output.
type Settings struct {
	MemoryBytes int64
	Threads     int
	// Setup is SQL that makes what every query shares.
	Setup string
	// Borrows is set if the worker gets its files from a Lender, and not from its directory.
	Borrows bool
	// SpillDir is for what does not fit in memory. DuckDB makes it when it is needed.
	SpillDir string
	// SpillBytes is how much that may be.
	SpillBytes int64
}

// Files is the one folder that a worker's queries may read. For one that borrows, it is only a name.
const Files = "files"

// Alive is the SQL function that takes an index in Request.Superseded and a row's position.
// It gives 1 or 0, because DuckDB filters by a comparison faster than by a boolean.
const Alive = "frazil_alive"

// GivenFunction is the table function that takes a place in Request.Given, and gives those rows.
const GivenFunction = "frazil_rows"

// Op is what a request asks for.
type Op uint8

// The ops. All requests up to an End share a transaction.
const (
	Start    Op = iota // run the statement, and give its columns and first rows
	Describe           // give the types of its parameters and columns
	Next               // give more rows
	End                // roll back, and forget everything
)

// Request is a message to a worker.
type Request struct {
	Op Op
	// Before is run first, for its effects.
	Before    []Statement
	Statement Statement
	// Superseded has a bitmap of the superseded rows of each file, lowest bit first, for Alive.
	Superseded [][]byte
	// FileSizes has the size of each file that the worker may borrow, by its name.
	FileSizes map[string]int64
	// LocalFiles has those of them that the worker may open by itself.
	LocalFiles map[string]chunkstore.LocalFile
	Given      []GivenRows
	// PlanID, unless it is zero, lets the worker keep the statement's plan for later requests with that id. The
	// statement must read only given rows, always of the same columns. It is outside of any transaction, and
	// its Before must be good for all such statements, since only the first is run.
	PlanID uint64
}

// GivenRows are rows that come with a request.
type GivenRows struct {
	Columns []cell.Column
	Rows    cell.Cell
	Count   int
}

// Statement is SQL with the values of its parameters.
type Statement struct {
	SQL    string
	Values []Value
}

// Value is a null, or else text.
type Value struct {
	Null bool
	Text string
}

// Reply answers a request.
type Reply struct {
	// Error is DuckDB's message.
	Error   string
	Params  []cell.Type
	Columns []cell.Column
	Rows    cell.Cell
	// More is set if Next may give more rows.
	More bool
}
