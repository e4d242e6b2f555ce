package decode

// sourceSettings are what a decoder takes from the source of its change events.
type sourceSettings struct{}

func (d *Decoder) setUpSource() error { return nil }

// checkSource reports a setting about the source that contradicts a table's stored state.
func (d *Decoder) checkSource(State) error { return nil }

// sourceReader holds the buffers that a reader reads the source of events with.
type sourceReader struct{}

// splitKeyChanges may rewrite the events of the value that was just read.
func (r *reader) splitKeyChanges() error { return nil }

// addSourceColumns may add to the change's row, which is complete, and not yet masked.
func (r *run) addSourceColumns(*change) error { return nil }
