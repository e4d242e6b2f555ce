package keyindex

import "context"

// source returns the next of some items in the order of their hashes, or none at
// the end. The caller may change them, and they are good until the next call.
type source func() ([]item, error)

// filtered returns a source of the items whose entries keep accepts.
func filtered(all source, keep func(*Entry) bool) source {
	return func() ([]item, error) {
		for {
			items, err := all()
			kept := 0
			for i := range items {
				if keep(&items[i].Entry) {
					items[kept] = items[i]
					kept++
				}
			}
			if kept > 0 || len(items) == 0 {
				return items[:kept], err
			}
		}
	}
}

// untilDone returns a source of the items that fails once the context has ended.
func untilDone(ctx context.Context, all source) source {
	return func() ([]item, error) {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		default:
			return all()
		}
	}
}

// spansOf uses up a source, and returns the spans of its entries.
func spansOf(all source) (spans, error) {
	found := emptySpans()
	for {
		items, err := all()
		if len(items) == 0 || err != nil {
			return found, err
		}
		for i := range items {
			found.add(&items[i].Entry)
		}
	}
}

// merged returns a source of the newest item of each hash. The sources are in order from the oldest.
func merged(sources []source) source {
	if len(sources) == 1 {
		return sources[0]
	}
	// The oldest is the largest as a rule, so most items pass through one merger alone.
	m := &merger{older: cursor{next: sources[0]}, newer: cursor{next: merged(sources[1:])}}
	return m.next
}

// cursor is a source with the items of it that are still to be used.
type cursor struct {
	next  source
	items []item
}

func (c *cursor) fill() (err error) {
	if len(c.items) == 0 {
		c.items, err = c.next()
	}
	return err
}

func (c *cursor) takeAll() []item {
	items := c.items
	c.items = nil
	return items
}

// merger joins two sources.
type merger struct {
	older, newer cursor
	out          []item
}

func (m *merger) next() ([]item, error) {
	if err := m.older.fill(); err != nil {
		return nil, err
	}
	if err := m.newer.fill(); err != nil {
		return nil, err
	}
	older, newer, out := m.older.items, m.newer.items, m.out[:0]
	switch {
	case len(older) == 0:
		return m.newer.takeAll(), nil
	case len(newer) == 0:
		return m.older.takeAll(), nil
	}
	for len(older) > 0 && len(newer) > 0 {
		if older[0].hash.isBefore(newer[0].hash) {
			out = append(out, older[0])
			older = older[1:]
			continue
		}
		if older[0].hash == newer[0].hash {
			older = older[1:]
		}
		out = append(out, newer[0])
		newer = newer[1:]
	}
	m.older.items = older
	m.newer.items = newer
	m.out = out
	return out, nil
}
