package table

// Input is the snapshot of another table that a view's rows were made from.
type Input struct {
	Name     string `json:"name"`
	UUID     string `json:"uuid"`
	Snapshot uint64 `json:"snapshot"`
	// Source and Mask are that snapshot's Progress.Source and Decoding.Mask.
	Source string `json:"source"`
	Mask   string `json:"mask,omitzero"`
}
