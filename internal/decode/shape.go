package decode

// shapingSettings say how a decoder turns the values of a record into rows.
type shapingSettings struct{}

func (d *Decoder) setUpShaping() error { return nil }

// checkShaping reports a setting about the shape of rows that contradicts a table's stored state.
func (d *Decoder) checkShaping(State) error { return nil }

// shapingReader holds the buffers that a reader shapes values with.
type shapingReader struct{}

// shapeValues may replace the reader's values, which have just been decoded.
func (r *reader) shapeValues() error { return nil }
