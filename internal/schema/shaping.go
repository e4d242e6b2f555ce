package schema

// Shaping is how the values of a table become rows.
type Shaping struct{}
