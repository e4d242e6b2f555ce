package table

// Import is how far a table has copied another table's rows. It must stay comparable.
type Import struct {
	// From names the other table.
	From string `json:"from"`
}
