package retry

import (
	"context"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
	"github.com/frazil-io/frazil/internal/table/keyindex"
)

// claim is a row's claim to its key, with the offset that the key index does without.
type claim struct {
	keyindex.Entry
	offset int64
}

// isAfter reports whether c's record is the later one, whatever their values of order_by.
func (c claim) isAfter(other claim) bool {
	if c.Partition == other.Partition {
		return c.offset > other.offset
	}
	c.Ordered = false
	return c.Beats(other.Entry)
}

// row is one of the rows that some rejects have decoded to.
type row struct {
	claim
	op schema.Op
	// reject is the index of the reject that gave it. key is nil if it has none.
	reject int
	key    []byte
	// reason is set if it is a reject again.
	reason string
	// loses is set if it does not take its key, and isLate if that is because the key has a later row.
	loses, isLate bool
}

// listRows returns the rows of a batch in their order.
func listRows(b column.Batch, rejects []reject, orderBy string) []row {
	var entries [schema.Ops][]keyindex.Entry
	for op, rows := range b.Rows {
		if rows.Len > 0 {
			rows.Stamp(schema.Op(op), make([]uint64, rows.Len)) // the writer gives them their seqs
			entries[op] = table.AppendEntries(nil, rows, schema.Op(op), orderBy)
		}
	}
	listed := make([]row, len(b.Ops))
	var next [schema.Ops]int
	from := 0
	for at, op := range b.Ops {
		rows, i := b.Rows[op], next[op]
		next[op]++
		r := row{op: op, claim: claim{entries[op][i], rows.System(schema.OffsetID).(*array.Int64).Value(i)}}
		if rejects[0].holdsRow() {
			from = at
		}
		for rejects[from].Partition != r.Partition || rejects[from].Offset != r.offset {
			from++
		}
		r.reject = from
		if keys := rows.System(schema.KeyID).(*array.String); op == schema.Reject {
			r.reason = strings.TrimPrefix(string(rows.AppendRow(nil, i).Field("reason")[0].Bytes), column.RowReason)
		} else if keys.IsValid(i) {
			r.key = bytesOf(column.Value{column.Text(column.StringBytes(keys, i))})
		}
		listed[at] = r
	}
	return listed
}

// decide sets which of the rows lose their keys.
func (r *run) decide(ctx context.Context, rows []row) error {
	winners, err := r.findWinners(ctx, rows)
	if err != nil {
		return err
	}
	rule := r.Table.Options().Rule
	var lastDeletes map[string]claim // nil until it is needed
	for i := range rows {
		row := &rows[i]
		winner, isKnown := winners[string(row.key)]
		switch {
		case row.key == nil:
			continue
		case !isKnown:
		case !winner.isAfter(row.claim):
			row.loses = !rule.Prefers(row.Entry, winner.Entry)
		case rule == keyindex.Last && row.Ordered && winner.Ordered && row.Order > winner.Order &&
			row.Partition != column.ImportedPartition:
			// order_by makes it the later of the two, unless its key was deleted in between.
			if lastDeletes == nil {
				if lastDeletes, err = r.findLastDeletes(ctx, rows); err != nil {
					return err
				}
			}
			deleted, wasDeleted := lastDeletes[string(row.key)]
			row.isLate = wasDeleted && deleted.isAfter(row.claim)
			row.loses = row.isLate
		default:
			row.loses, row.isLate = true, true
		}
		if !row.loses {
			winners[string(row.key)] = row.claim
		}
	}
	return nil
}

func picksClaim(f schema.Field) bool { return f.ID >= schema.PartitionID && f.ID <= schema.KeyID }

// findWinners returns the claim of each of the rows' keys that the table has.
func (r *run) findWinners(ctx context.Context, rows []row) (map[string]claim, error) {
	var keys [][]byte
	for i := range rows {
		if rows[i].key != nil {
			keys = append(keys, rows[i].key)
		}
	}
	entries, err := r.writer.Winners(ctx, keys)
	if err != nil {
		return nil, err
	}
	bySeq, seqs := map[uint64]keyindex.Entry{}, []uint64(nil)
	for _, e := range entries {
		bySeq[e.Seq], seqs = e, append(seqs, e.Seq)
	}
	lease := r.Table.LeaseHead()
	defer lease.Release()
	winners, afterGaps := map[string]claim{}, lease.Snapshot.Progress.FirstSeqAfterGaps()
	for _, ns := range []table.Namespace{table.Live, table.Deleted} {
		for stored, err := range lease.Read(ctx, lease.Snapshot.Lists[ns].Parts, chunk.SeqsOf(seqs), picksClaim) {
			if err != nil {
				return nil, err
			}
			for i, seq := range stored.Seqs() {
				winner := claim{bySeq[uint64(seq)], stored.System(schema.OffsetID).(*array.Int64).Value(i)}
				if winner.Seq < afterGaps { // its offset may have been used again, and no reject from then is tried
					winner.offset = -1
				}
				winners[stored.System(schema.KeyID).(*array.String).Value(i)] = winner
			}
		}
	}
	return winners, nil
}

// findLastDeletes returns the latest delete that the log or the rows have for each of the rows' keys.
func (r *run) findLastDeletes(ctx context.Context, rows []row) (map[string]claim, error) {
	isWanted, last := map[string]bool{}, map[string]claim{}
	note := func(key string, c claim) {
		if earlier, isKnown := last[key]; isWanted[key] && (!isKnown || c.isAfter(earlier)) {
			last[strings.Clone(key)] = c
		}
	}
	for i := range rows {
		isWanted[string(rows[i].key)] = true
		if rows[i].op == schema.Delete {
			note(string(rows[i].key), rows[i].claim)
		}
	}
	lease := r.Table.LeaseHead()
	defer lease.Release()
	for _, p := range lease.Snapshot.Lists[table.Log].Parts {
		if p.Op != schema.Delete {
			continue
		}
		for stored, err := range lease.Scan(ctx, []table.Part{p}, picksClaim) {
			if err != nil {
				return nil, err
			}
			keys, offsets := stored.System(schema.KeyID).(*array.String), stored.System(schema.OffsetID).(*array.Int64)
			for i, e := range table.AppendEntries(nil, stored, schema.Delete, "") {
				note(keys.Value(i), claim{e, offsets.Value(i)})
			}
		}
	}
	return last, nil
}
