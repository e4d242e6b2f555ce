package viewset

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/frazil-io/frazil/internal/config"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/view"
)

// maskIDs knows which masks the settings give each table. It is safe for concurrent use.
// Every read of a view asks, so it works each answer out once for each version of the settings.
type maskIDs struct {
	config func() *config.Config
	known  atomic.Pointer[knownMasks]
}

type knownMasks struct {
	config *config.Config
	// ids maps a table's name and topic, as a [2]string, to the id of its masks.
	ids sync.Map
}

// check returns an error if any of the inputs was stored under other masks than the settings now give it.
func (m *maskIDs) check(inputs []table.Input) error {
	known, c := m.known.Load(), m.config()
	if known == nil || known.config != c {
		known = &knownMasks{config: c}
		m.known.Store(known)
	}
	for _, input := range inputs {
		if _, isView := view.NameOf(input.Source); !isView && input.Mask != known.idOf(input) {
			return fmt.Errorf("its rows were made from table %s before that table's mask was changed", input.Name)
		}
	}
	return nil
}

func (k *knownMasks) idOf(input table.Input) string {
	key := [2]string{input.Name, input.Source}
	if id, ok := k.ids.Load(key); ok {
		return id.(string)
	}
	settings := k.config.ForTable(input.Name).Table(input.Source)
	id := settings.MaskID()
	k.ids.Store(key, id)
	return id
}
