package status

// ReloadChanges is what a reload has done. Each list is sorted.
type ReloadChanges struct {
	// Added, Removed and Changed name the tables that are served now, that no longer are, and that have other settings.
	Added   []string `json:"added,omitzero"`
	Removed []string `json:"removed,omitzero"`
	Changed []string `json:"changed,omitzero"`
	// Views names those of them that are materialized views.
	Views []string `json:"views,omitzero"`
	// NeedsRestart names the settings whose values in the file are not those in force.
	NeedsRestart []string `json:"needs_restart,omitzero"`
}

// NodeReload is what a reload has done on one gateway.
type NodeReload struct {
	// Address is empty outside a cluster.
	Address string `json:"address,omitzero"`
	// File is empty for a gateway that was started without --config.
	File     string `json:"file,omitzero"`
	Reloaded bool   `json:"reloaded"`
	ReloadChanges
	// Error says why the gateway was not reloaded, unless that is because of another node's file.
	Error string `json:"error,omitzero"`
}

// Reload is the answer of POST /api/v1/reload.
type Reload struct {
	// ReloadChanges has the changes of all nodes together.
	ReloadChanges
	// Nodes has one entry outside a cluster.
	Nodes []NodeReload `json:"nodes"`
	// Error is set unless every node was reloaded.
	Error string `json:"error,omitzero"`
}
