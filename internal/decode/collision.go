package decode

import (
	"fmt"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/schema"
)

// The source tables of one topic may have keys that are unique across all of them, as the partitions of one table
// do. So a table warns only once it has seen otherwise: an insert that replaces another source table's row.

const warnCollidingKeys = "the topic holds more than one source table, and an insert from one has replaced a row " +
	"with the same key from another. That is right only if a table was renamed. If not, name what differs in " +
	"key_source, such as [db, table], with schema or name if those differ, and run `frazil rebuild`"

// mayCollide reports, for a topic with several source tables, whether the change is an insert whose key a row of
// another source table could have.
func mayCollide(w *workspace, c *change) bool {
	if c.event.Op != envelope.Create || c.event.Source == nil || c.key == nil {
		return false
	}
	keyNamesTable := len(w.keySource) == 0 && c.event.SharesTopic || len(w.options.Key) == 0 && c.hasRouterField()
	return !keyNamesTable && !strings.Contains(c.decoding.Warnings, warnCollidingKeys)
}

// WarnOfCollisions adds a warning to the result's state if one of its inserts replaces a row of another
// source table. previous must not have the result's rows yet.
func (r *Result) WarnOfCollisions(previous Previous) error {
	if !slices.Contains(r.mayCollide, true) {
		return nil
	}
	f := collisionFinder{knowsOrigins: namesOrigins(&r.State.Decoding)}
	found := f.searchBatch(&r.Batch, r.mayCollide)
	if !found {
		var err error
		if found, err = f.searchTable(previous); err != nil {
			return fmt.Errorf("read previous rows: %w", err)
		}
	}
	if found {
		r.State.Decoding.Warnings += warnCollidingKeys + "\n"
	}
	return nil
}

type collisionFinder struct {
	// Unless knowsOrigins is set, any row that an insert replaces may be another source table's.
	knowsOrigins bool
	// keys and origins are those of the inserts that are the batch's first rows of their keys.
	keys, origins [][]byte
}

func (f *collisionFinder) differ(origin, other []byte) bool {
	return !f.knowsOrigins || string(origin) != string(other)
}

// searchBatch reports whether one of the marked upserts replaces an earlier row of the batch.
func (f *collisionFinder) searchBatch(b *column.Batch, marked []bool) bool {
	type lastRow struct {
		origin []byte
		isLive bool
	}
	var (
		last     = make(map[string]lastRow, len(b.Ops))
		originAt = b.Schema.Find(schema.OriginColumn)
		text     = schema.Of(schema.String)
		next     [schema.Ops]int
		cell     column.Value
	)
	for _, op := range b.Ops {
		rows, i := &b.Rows[op], next[op]
		next[op]++
		if op == schema.Reject {
			continue
		}
		cell = column.AppendCell(cell[:0], text, rows.System(schema.KeyID), i)
		key, row := cell[0].Bytes, lastRow{isLive: op == schema.Upsert}
		if row.isLive && f.knowsOrigins && originAt >= 0 {
			cell = column.AppendCell(cell[:0], rows.Schema.Fields[originAt].Type, rows.Columns[originAt], i)
			row.origin = cell[0].Bytes
		}
		if row.isLive && marked[i] {
			earlier, seen := last[string(key)]
			if !seen {
				f.keys, f.origins = append(f.keys, key), append(f.origins, row.origin)
			} else if earlier.isLive && f.differ(row.origin, earlier.origin) {
				return true
			}
		}
		last[string(key)] = row
	}
	return false
}

// searchTable reports whether one of the inserts that searchBatch has left replaces a row of the table.
func (f *collisionFinder) searchTable(previous Previous) (bool, error) {
	origins := f.origins
	for rows, err := range previous.inPieces(f.keys, []string{schema.OriginColumn}, min(len(f.keys), maxPreviousKeys)) {
		if err != nil {
			return false, err
		}
		for i, row := range rows {
			var origin []byte
			if v := fieldOf(schema.OriginColumn, row); v != nil {
				origin = v[0].Bytes
			}
			if row != nil && f.differ(origins[i], origin) {
				return true, nil
			}
		}
		origins = origins[len(rows):]
	}
	return false, nil
}
