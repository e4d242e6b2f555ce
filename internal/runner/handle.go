package runner

import (
	"fmt"
	"log/slog"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/lake"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/tasks"
	"github.com/frazil-io/frazil/internal/table"
)

// heapPerMaintenance is how much heap there must be for each table that is compacted at the same time.
const heapPerMaintenance = 256 << 20

// environment is what all runners of a set share.
type environment struct {
	Options
	// bufferBytes is the memory of all tables' uncommitted rows.
	bufferBytes      atomic.Int64
	maintenanceTurns tasks.Turns
	starts           startPacer
	precedence       precedence
	// inLake has the sources of the tables that the lake held when it first answered, by table name.
	inLake        atomic.Pointer[map[string]string]
	confirmations *confirmations
	// allTablesAre reports whether every table is known to have the mode.
	allTablesAre func(schema.Mode) bool
	// doubtName has the lake asked soon whether a table has been dropped or renamed.
	doubtName func(name string)
	// peers is nil outside a cluster.
	peers atomic.Pointer[Peers]
}

func newEnvironment(o Options) *environment {
	turns := min(runtime.GOMAXPROCS(0)/2, int(o.Memory.Heap/heapPerMaintenance))
	return &environment{
		Options: o, maintenanceTurns: tasks.NewTurns(max(turns, 2)), starts: newStartPacer(o.Clock),
		confirmations: newConfirmations(),
	}
}

// handle is what every part of a runner knows of its table.
type handle struct {
	env      *environment
	name     string
	source   string
	settings Settings
	log      *slog.Logger
	feed     feed.Feed
	backup   *lake.Owner // nil without a lake
	// opened is nil until the table has been opened, restored or created. It is set once.
	opened atomic.Pointer[table.Table]
	// task is how far the table has come with an import, a rewrite or its key index, or nil.
	task atomic.Pointer[status.Task]
	// nextMaskID is nil unless a reload has given the table other masks, and has yet to replace its runner.
	nextMaskID atomic.Pointer[string]
}

func (h *handle) table() *table.Table { return h.opened.Load() }

// head returns the current snapshot, or nil if there is no table yet.
func (h *handle) head() *table.Snapshot {
	if t := h.table(); t != nil {
		return t.Head()
	}
	return nil
}

// isIndexing reports whether the table's key index is being built from its chunks.
func (h *handle) isIndexing() bool {
	task := h.task.Load()
	return task != nil && task.Kind == status.Indexing
}

func (h *handle) now() time.Time { return h.env.Clock.Now() }

func (h *handle) since(t time.Time) time.Duration { return h.now().Sub(t) }

// checkMask returns an error if the rows were stored under other masks than the settings have.
// They may hold what the settings hide, so none of them is served or rolled.
func (h *handle) checkMask() error {
	head, maskID := h.head(), h.settings.MaskID
	if head == nil || head.Blank() {
		return nil
	}
	if h.settings.isView() {
		return h.settings.CheckInputMasks(head.Progress.Inputs)
	}
	if next := h.nextMaskID.Load(); next != nil && head.Decoding.Mask == maskID {
		maskID = *next
	}
	if head.Decoding.Mask == maskID {
		return nil
	}
	return schema.CheckSetting("mask", maskID, head.Decoding.Mask)
}

// unusedSettings describes the settings that can do nothing for a table of its name and mode.
func (h *handle) unusedSettings(mode schema.Mode) []string {
	warnings := h.settings.UnusedInMode(mode, h.env.allTablesAre)
	if h.settings.hasOwnName(h.source) && h.settings.Name != h.name {
		warnings = append(warnings, fmt.Sprintf("name would be %s, but the setting does not rename a table: "+
			"run `frazil rename %s %[1]s`, or set name: %[2]s for %[3]s %[4]s",
			h.settings.Name, h.name, h.settings.Terms.Kind, h.source))
	}
	return warnings
}

// logGaps warns of the gaps with which a new or rebuilt table begins.
func (h *handle) logGaps() {
	for _, gap := range h.head().Progress.Gaps {
		h.log.Warn("table is incomplete: " + gap)
	}
}

func (h *handle) errNotOwner() error { return fmt.Errorf("table %s is %w", h.name, table.ErrNotOwner) }
