package schema

// Framing is how the keys and values of a table are serialized.
type Framing struct{}
