package decode

// ReadNothingDirectly sends every record through all the steps.
func (d *Decoder) ReadNothingDirectly() { d.readsDirectly = false }
