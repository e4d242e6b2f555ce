package refresh

import (
	"bytes"

	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/system/memory"
)

// hiddenGroups has the totals of the groups that HAVING leaves out. The view cannot store those, since its
// readers would see them. They follow from the inputs, so after a start one full run makes them again.
type hiddenGroups struct {
	budget *memory.Budget
	// totals has them by their canonical keys. It is nil unless it has every hidden group.
	totals map[string]cell.Cell
	bytes  int
	// hasOverflowed is set if they did not fit at the last attempt.
	hasOverflowed bool
}

// entryBytes is about what the map takes for a group, beside its key and its totals.
const entryBytes = 96

// start is for a full run, which is about to give every group.
func (h *hiddenGroups) start() {
	h.forget()
	h.totals, h.hasOverflowed = map[string]cell.Cell{}, false
}

func (h *hiddenGroups) forget() {
	h.budget.Give(h.bytes)
	h.totals, h.bytes = nil, 0
}

// set gives a group its totals, or with nil notes that it is not hidden.
func (h *hiddenGroups) set(key []byte, totals cell.Cell) {
	if old, ok := h.totals[string(key)]; ok {
		h.bytes -= entryBytes + len(key) + len(old)
		h.budget.Give(entryBytes + len(key) + len(old))
		delete(h.totals, string(key))
	}
	switch size := entryBytes + len(key) + len(totals); {
	case h.totals == nil || totals == nil:
	case h.budget.Take(size):
		h.totals[string(key)] = bytes.Clone(totals)
		h.bytes += size
	default:
		h.forget()
		h.hasOverflowed = true
	}
}
