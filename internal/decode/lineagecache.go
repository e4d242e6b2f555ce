package decode

import (
	"slices"
	"sync"

	"github.com/frazil-io/frazil/internal/decode/lineage"
	"github.com/frazil-io/frazil/internal/schema"
)

// A table's lineage seldom changes, so little is kept for any but the latest few.
const (
	maxCachedLineages  = 4
	maxCachedRenamings = 4096
	// maxCachedNewLineages bounds the renamings that lead to a new lineage, since each keeps that in memory.
	maxCachedNewLineages = 8
)

// lineageCache holds what a decoder has worked out for its table's latest lineages.
type lineageCache struct {
	mu sync.Mutex
	// entries has the one that was used last at its end.
	entries []*lineageEntry
}

type lineageEntry struct {
	lineage     *schema.Lineage
	settings    *resolvedSettings
	renamings   map[lineage.Declaration]*renaming
	newLineages int
}

func (c *lineageCache) entryLocked(l *schema.Lineage) *lineageEntry {
	at := slices.IndexFunc(c.entries, func(e *lineageEntry) bool { return e.lineage == l })
	if at < 0 {
		if len(c.entries) == maxCachedLineages {
			c.entries = slices.Delete(c.entries, 0, 1)
		}
		c.entries = append(c.entries, &lineageEntry{lineage: l, renamings: map[lineage.Declaration]*renaming{}})
	} else {
		found := c.entries[at]
		c.entries = append(slices.Delete(c.entries, at, at+1), found)
	}
	return c.entries[len(c.entries)-1]
}

func (c *lineageCache) renaming(l *schema.Lineage, d lineage.Declaration, learn func() *renaming) *renaming {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entryLocked(l)
	if how := e.renamings[d]; how != nil {
		return how
	}
	if len(e.renamings) == maxCachedRenamings || e.newLineages == maxCachedNewLineages {
		clear(e.renamings)
		e.newLineages = 0
	}
	how := learn()
	e.renamings[d] = how
	if how.Lineage != l {
		e.newLineages++
	}
	return how
}

func (c *lineageCache) settings(l *schema.Lineage, resolve settingsResolver) *resolvedSettings {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entryLocked(l)
	if e.settings == nil {
		e.settings = resolve(l)
	}
	return e.settings
}

type settingsResolver func(*schema.Lineage) *resolvedSettings
