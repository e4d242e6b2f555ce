package decode

// takeEventKey gives the change the key that identifies its row within its source table, if the
// record's key does not do that as it stands.
func (r *reader) takeEventKey() error {
	c := &r.change
	if c.event.Mongo || c.tombstone && c.choice.MongoDB {
		r.unwrapMongoKey()
	}
	if key := c.event.Key; key != nil {
		r.keys.plan = c.declared.plan
		if !r.setKey(key, key) {
			c.key = nil
			return errRepeatedName
		}
		r.noteDerivedKeys()
	}
	return nil
}
