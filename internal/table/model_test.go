package table_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
)

// row is a stored row, in a form that can be compared.
type row struct {
	Seq            uint64
	Op, Key, Value string
	Partition      int32
	Offset, Millis int64
}

func rowsOf(rows column.Rows) []row {
	out := make([]row, rows.Len)
	for i := range out {
		out[i] = row{
			Seq: uint64(rows.Seqs()[i]), Value: format(rows.AppendRow(nil, i)),
			Op:        rows.System(schema.OpID).(*array.String).Value(i),
			Key:       rows.System(schema.KeyID).(*array.String).Value(i),
			Partition: rows.System(schema.PartitionID).(*array.Int32).Value(i),
			Offset:    rows.System(schema.OffsetID).(*array.Int64).Value(i),
			Millis:    int64(rows.System(schema.TimestampID).(*array.Timestamp).Value(i)) / 1000,
		}
	}
	return out
}

func bySeq(a, b row) int { return cmp.Compare(a.Seq, b.Seq) }

// accepted is a record that has its seq.
type accepted struct {
	record
	row row
}

// model is what a table should hold, by the rules alone and without retention.
type model struct {
	orderBy    string
	mode       schema.Mode
	nextSeq    uint64
	rows       []accepted
	superseded map[uint64]bool
	winners    map[string]accepted
	cutoffs    []table.Cutoff
}

func newModel(firstSeq uint64, orderBy string) *model {
	return &model{orderBy: orderBy, nextSeq: firstSeq, superseded: map[uint64]bool{}, winners: map[string]accepted{}}
}

// after returns the model that the event leads to. The deletes with the
// expired seqs no longer hold their keys.
func (m *model) after(e event, mode schema.Mode, expired map[uint64]bool) *model {
	next := *m
	next.rows, next.superseded, next.winners = slices.Clip(m.rows), maps.Clone(m.superseded), maps.Clone(m.winners)
	maps.DeleteFunc(next.winners, func(_ string, a accepted) bool { return expired[a.row.Seq] })
	if e.decides() {
		next.mode = mode
	}
	if next.mode == schema.Append {
		for key, a := range next.winners {
			next.superseded[a.row.Seq] = true
			delete(next.winners, key)
		}
	}
	for _, r := range e.records {
		next.accept(r)
	}
	if next.mode == schema.Append {
		return &next
	}
	if cut := e.truncate; cut != nil {
		next.clear(m.rows, *cut, true)
		next.cutoffs = slices.DeleteFunc(slices.Clone(m.cutoffs), func(c table.Cutoff) bool { return c.Partition == cut.Partition })
		next.cutoffs = append(next.cutoffs, *cut)
		return &next
	}
	for _, arrived := range next.rows[len(m.rows):] {
		for _, cut := range next.cutoffs {
			next.clear([]accepted{arrived}, cut, false)
		}
	}
	return &next
}

func (m *model) accept(r record) {
	a := accepted{r, row{m.nextSeq, r.op.String(), r.key, format(r.value), r.origin.Partition, r.origin.Offset, r.origin.TimestampMillis}}
	m.rows, m.nextSeq = append(m.rows, a), m.nextSeq+1
	winner, taken := m.winners[r.key]
	switch {
	case r.op == schema.Reject:
	case r.key == "" || m.mode == schema.Append:
		m.superseded[a.row.Seq] = r.op == schema.Delete
	case taken && !m.beats(r, winner.record) && !m.tiesWithTruncate(r, winner.record):
		m.superseded[a.row.Seq] = true
	default:
		m.superseded[winner.row.Seq], m.winners[r.key] = true, a
	}
}

func (m *model) tiesWithTruncate(r, winner record) bool {
	at := winner.origin
	madeWinner := func(c table.Cutoff) bool { return c.Partition == at.Partition && c.Millis == at.TimestampMillis }
	return r.op == schema.Upsert && winner.op == schema.Delete && r.origin.TimestampMillis == at.TimestampMillis &&
		slices.ContainsFunc(m.cutoffs, madeWinner)
}

func (m *model) beats(later, earlier record) bool {
	if a, b := later.value.Field(m.orderBy), earlier.value.Field(m.orderBy); a != nil && b != nil {
		x, _ := strconv.Atoi(string(a.AppendText(nil)))
		y, _ := strconv.Atoi(string(b.AppendText(nil)))
		if x != y {
			return x > y
		}
	}
	a, b := later.origin, earlier.origin
	return a.Partition == b.Partition || cmp.Or(cmp.Compare(a.TimestampMillis, b.TimestampMillis), cmp.Compare(a.Partition, b.Partition)) > 0
}

// clear deletes the live rows that are older than the cut-off. Those of its own
// partition are if they came before it.
func (m *model) clear(rows []accepted, cut table.Cutoff, cameBefore bool) {
	origin := column.Record{Partition: cut.Partition, Offset: cut.Offset, TimestampMillis: cut.Millis}
	for _, a := range rows {
		r := record{op: schema.Delete, key: a.key, origin: origin, value: nest(schema.Struct, a.value.Field("id"))}
		switch {
		case a.op != schema.Upsert || m.superseded[a.row.Seq]:
		case !m.beats(r, a.record), a.origin.Partition == cut.Partition && !cameBefore:
		case a.origin.Partition != cut.Partition && a.origin.TimestampMillis == cut.Millis:
		case a.key == "":
			m.superseded[a.row.Seq] = true
		default:
			m.accept(r)
		}
	}
}

// namespace returns the rows of a namespace in seq order, less the expired.
func (m *model) rowsIn(v table.Namespace, expired map[uint64]bool) (rows []row) {
	for _, a := range m.rows {
		shown := [table.Namespaces]bool{
			table.Live:     a.op == schema.Upsert && !m.superseded[a.row.Seq],
			table.Log:      a.op != schema.Reject,
			table.Deleted:  a.op == schema.Delete && !m.superseded[a.row.Seq],
			table.Rejected: a.op == schema.Reject,
		}
		if shown[v] && !expired[a.row.Seq] {
			rows = append(rows, a.row)
		}
	}
	return rows
}

// difference describes where two lists of rows first differ, or is empty.
func difference(got, want []row) string {
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) || got[i] != want[i] {
			return fmt.Sprintf("has %d rows, want %d, and from row %d on\n got %+v\nwant %+v",
				len(got), len(want), i, got[i:min(i+2, len(got))], want[i:min(i+2, len(want))])
		}
	}
	return ""
}
