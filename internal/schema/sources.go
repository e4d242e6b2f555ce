package schema

// Sources is what a table takes from the source of its change events.
type Sources struct{}
