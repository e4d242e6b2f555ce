package decode

import (
	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// rowPreparer turns the row of a change into the row that the table is to store, apart from merging it.
type rowPreparer struct {
	*workspace
	moves     moveChecker
	completer rowCompleter
	embedded  *embeddedJSONParser
	sources   sourceColumnAdder
	converter rowConverter
	comparer  rowComparer
	reviser   aggregateReviser
}

// reset drops all the preparer's buffers, and connects its steps.
func (p *rowPreparer) reset(r *reader, previous *previousLookup) {
	w := &r.workspace
	comparer := rowComparer{workspace: w, keys: &r.keys}
	*p = rowPreparer{
		workspace: w,
		moves:     moveChecker{rowComparer: comparer, previous: previous},
		completer: rowCompleter{workspace: w},
		embedded:  &r.embedded,
		sources:   sourceColumnAdder{workspace: w, origins: &r.resolver.origins},
		converter: rowConverter{workspace: w, values: &r.values, embedded: &r.embedded},
		comparer:  comparer,
		reviser:   aggregateReviser{rowComparer: comparer},
	}
}

// prepare completes the change's row, masks and converts it, and checks it against previous, which is the row that
// it follows or nil. It returns how many placeholders had no previous value to take.
func (p *rowPreparer) prepare(c *change, previous column.Value, columns *schema.Type) (unavailable int, err error) {
	var completedFrom column.Value
	if c.incomplete {
		completedFrom = previous
		if unavailable, err = p.completer.complete(c, previous); err != nil {
			return 0, err
		}
		if err := p.embedded.parsePatched(c, previous); err != nil {
			return 0, err
		}
	}
	if len(p.sourceColumns) > 0 || namesOrigins(c.decoding.DecodeSettings) {
		if err := p.sources.addSourceColumns(c); err != nil {
			return 0, err
		}
	}
	if p.masker != nil {
		if err := p.converter.applyMasks(completedFrom); err != nil {
			return 0, err
		}
	}
	if p.overrides != nil && c.op == schema.Upsert {
		if err := p.converter.applyOverrides(); err != nil {
			return 0, err
		}
	}
	if c.decoding.Imported.HasRows && c.op == schema.Upsert && p.given.plan == nil {
		p.converter.keepImportedTypes(c, columns)
	}
	if c.row != nil && (p.options.accumulates() || p.options.OrderBy != "") {
		p.converter.unquoteNonFinite(c, columns)
	}
	if c.pendingRefusal != nil {
		if err := p.comparer.checkPendingRefusal(c, previous); err != nil {
			return 0, err
		}
	}
	if c.revises {
		return unavailable, p.reviser.revise(c, previous, p.record.Partition)
	}
	return unavailable, nil
}
