package postgres

import (
	"slices"
	"strconv"
	"strings"

	"github.com/frazil-io/frazil/internal/query/token"
)

// maxSavepoints bounds those that are remembered. Some drivers make one for each statement, and release none.
const maxSavepoints = 256

// maxSavepointName is how many bytes of a savepoint's name count.
const maxSavepointName = 255

// transaction holds a session's settings, and what they go back to. It isolates nothing:
// each statement reads snapshots of its own, as under READ COMMITTED. An error does not end it.
type transaction struct {
	scope
	initial *settings
	isOpen  bool
	// atBegin is the settings that a rollback restores.
	atBegin    *settings
	savepoints []savepoint
}

// scope is the settings in force, and those that will stay after a commit, which lack the changes of SET LOCAL.
type scope struct{ current, lasting *settings }

type savepoint struct {
	name string
	scope
}

func newTransaction(initial *settings) transaction {
	return transaction{scope: scope{initial, initial}, initial: initial}
}

func (t *transaction) change(c change) error {
	current, err := t.current.with(c, t.initial)
	lasting := t.lasting
	if err == nil && !c.isLocal {
		lasting, err = t.lasting.with(c, t.initial)
	}
	if err == nil {
		t.scope = scope{current, lasting}
	}
	return err
}

func (t *transaction) begin() {
	if !t.isOpen {
		t.atBegin = t.lasting
	}
	t.isOpen = true
}

// takeAccessMode follows any READ ONLY or READ WRITE in a BEGIN, a START or a SET.
func (t *transaction) takeAccessMode(l token.List) {
	for i := range l {
		if l.Has(i, "read", "only") || l.Has(i, "read", "write") {
			t.setReadOnly(l.Has(i+1, "only"), !l.Has(1, "session", "characteristics"))
		}
	}
}

func (t *transaction) setReadOnly(isOn, isLocal bool) {
	_ = t.change(change{name: readOnlySetting, value: strconv.FormatBool(isOn), isLocal: isLocal}) // any value is taken
}

func (t *transaction) commit() {
	t.isOpen = false
	t.current = t.lasting
	t.savepoints = nil
}

func (t *transaction) rollBack() {
	if t.isOpen {
		t.lasting = t.atBegin
		t.commit()
	}
}

func (t *transaction) addSavepoint(name string) {
	if len(t.savepoints) == maxSavepoints {
		t.savepoints = slices.Delete(t.savepoints, 0, 1)
	}
	t.savepoints = append(t.savepoints, savepoint{strings.Clone(shortName(name)), t.scope})
}

func shortName(name string) string { return name[:min(len(name), maxSavepointName)] }

// rollBackTo keeps the savepoint, and forgets the later ones. Like release, it ignores an unknown name.
func (t *transaction) rollBackTo(name string) {
	if i := t.findSavepoint(name); i >= 0 {
		t.scope = t.savepoints[i].scope
		t.savepoints = t.savepoints[:i+1]
	}
}

func (t *transaction) release(name string) {
	if i := t.findSavepoint(name); i >= 0 {
		t.savepoints = t.savepoints[:i]
	}
}

// findSavepoint returns the place of the latest one with the name, or -1.
func (t *transaction) findSavepoint(name string) int {
	for i, s := range slices.Backward(t.savepoints) {
		if s.name == shortName(name) {
			return i
		}
	}
	return -1
}
