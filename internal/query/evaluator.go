package query

// Evaluator runs the SQL that keeps views up to date.
type Evaluator struct{}

// OpenEvaluator returns an evaluator. Of the options it takes Dir, MemoryBytes, Threads, MaxQueries and LinkChunks.
func OpenEvaluator(Options) (*Evaluator, error) { return &Evaluator{}, nil }

// Close waits for its statements, and ends its workers.
func (e *Evaluator) Close() {}
