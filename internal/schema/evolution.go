package schema

// Evolution is what a table remembers of its records' schemas.
type Evolution struct{}
