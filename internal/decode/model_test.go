package decode_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/schema"
)

// model is the plainest table that keeps Decode's contract: the last record of
// a key wins, and every row is cast whenever the schema changes.
type model struct {
	t       testing.TB
	decoder *decode.Decoder
	state   decode.State
	batches [][schema.Ops]column.Rows
	log     []stored
	live    []stored

	offset      int64
	unavailable int
	// refused is the record that the table has stopped before, if any.
	refused *decode.SettingsError
	// lookups are the columns asked for by each call for previous rows.
	lookups [][]string
}

// stored is where a row is.
type stored struct {
	batch, row int
	op         schema.Op
	key        *string
}

func newModel(t testing.TB, o decode.Options) *model {
	t.Helper()
	d, err := decode.New(o)
	if err != nil {
		t.Fatal(err)
	}
	return &model{t: t, decoder: d, state: decode.State{Schema: schema.New()}}
}

// null stands for a Kafka null in the lines that records reads.
const null = "-"

// records reads lines of "key => value", or of a value alone.
func records(lines ...string) []column.Record {
	out := make([]column.Record, len(lines))
	for i, line := range lines {
		key, value, keyed := strings.Cut(line, " => ")
		if !keyed {
			key, value = null, line
		}
		if key != null {
			out[i].Key = []byte(key)
		}
		if value != null {
			out[i].Value = []byte(value)
		}
	}
	return out
}

// feed decodes all of the records, asking for previous rows only when it must.
func (m *model) feed(records []column.Record) {
	m.t.Helper()
	records = slices.Clone(records)
	for i := range records {
		records[i].Offset = m.offset
		m.offset++
	}
	var previous decode.Previous
	for len(records) > 0 && m.refused == nil {
		result, err := m.decoder.Decode(m.t.Context(), m.state, records, previous)
		if errors.As(err, &m.refused) {
			break
		}
		if err != nil {
			m.t.Fatal(err)
		}
		if err := result.WarnOfCollisions(m.previous); err != nil {
			m.t.Fatal(err)
		}
		n := m.apply(result)
		if n == 0 && previous != nil {
			m.t.Fatal("no progress, though previous rows were at hand")
		}
		records = records[n:]
		previous = nil
		if n == 0 {
			previous = m.previous
		}
	}
	if err := m.decoder.Check(m.state); err != nil {
		m.t.Fatalf("the decoder refuses its own state: %v", err)
	}
}

func (m *model) apply(result decode.Result) (consumed int) {
	m.t.Helper()
	for b := 0; b < len(m.batches) && result.State.Schema != m.state.Schema; b++ {
		for op, rows := range m.batches[b][:schema.Reject] {
			if rows.Len == 0 {
				continue
			}
			var err error
			if m.batches[b][op], err = rows.Cast(result.State.Schema); err != nil {
				m.t.Fatal(err)
			}
		}
	}
	m.state = result.State
	m.unavailable += result.Unavailable
	m.batches = append(m.batches, result.Batch.Rows)

	var next [schema.Ops]int
	for _, op := range result.Batch.Ops {
		s := stored{batch: len(m.batches) - 1, row: next[op], op: op}
		next[op]++
		keys := result.Batch.Rows[op].System(schema.KeyID)
		if key := column.AppendCell(nil, schema.Of(schema.String), keys, s.row)[0]; key.Kind != schema.Null {
			s.key = new(string(key.Bytes))
		}
		m.log = append(m.log, s)
		if at := m.find(s.key); at >= 0 && op != schema.Reject && m.state.Decoding.Mode == schema.Keyed {
			m.live = slices.Delete(m.live, at, at+1)
		}
		if op == schema.Upsert {
			m.live = append(m.live, s)
		}
	}
	for op, rows := range result.Batch.Rows {
		if rows.Len != next[op] {
			m.t.Fatalf("%d rows for %d ops of %s", rows.Len, next[op], schema.Op(op))
		}
	}
	if result.Truncate != nil {
		m.truncate(&result.Truncate.Scope)
	}
	return result.Consumed()
}

func (m *model) find(key *string) int {
	return slices.IndexFunc(m.live, func(s stored) bool { return key != nil && s.key != nil && *s.key == *key })
}

func (m *model) row(s stored) column.Value { return m.batches[s.batch][s.op].AppendRow(nil, s.row) }

func (m *model) previous(keys [][]byte, sources []string) ([]column.Value, error) {
	m.lookups = append(m.lookups, sources)
	out := make([]column.Value, len(keys))
	for i, key := range keys {
		at := m.find(new(string(key)))
		if at < 0 {
			continue
		}
		out[i] = column.Value{{Kind: schema.Struct}}
		for field := range m.row(m.live[at]).Parts() {
			if sources == nil || slices.Contains(sources, string(field[0].Name)) {
				out[i] = append(out[i], field...)
			}
		}
		out[i].Close(0)
	}
	return out, nil
}

// outcome is all that a test may see of a table. Rows are canonical JSON.
type outcome struct {
	live, deleted, keys, reasons []string
	columns                      string
	unavailable                  int
}

func (m *model) outcome() outcome {
	o := outcome{unavailable: m.unavailable}
	o.columns = strings.TrimSuffix(strings.TrimPrefix(m.state.Schema.Type().String(), "struct<"), ">")
	for _, s := range m.live {
		o.live = append(o.live, string(m.row(s).AppendJSON(nil)))
	}
	for _, s := range m.log {
		switch s.op {
		case schema.Delete:
			o.deleted = append(o.deleted, string(m.row(s).AppendJSON(nil)))
		case schema.Reject:
			o.reasons = append(o.reasons, string(m.row(s).Field("reason")[0].Bytes))
			continue
		default:
		}
		if s.key == nil {
			s.key = new(null)
		}
		o.keys = append(o.keys, *s.key)
	}
	return o
}

// scenario is some records and what must come of them. live and rejected are
// always checked, and the rest if they are set.
type scenario struct {
	name    string
	options decode.Options
	records []string
	// live is in the order in which the rows arrived.
	live, deleted, keys []string
	// rejected holds a part of each reason.
	rejected []string
	// refused is a part of the reason for which the table stops before the last record.
	refused     string
	columns     string
	mode        schema.Mode
	unavailable int
}

// play runs each scenario with all of its records at once, and one at a time.
func play(t *testing.T, scenarios []scenario) {
	t.Helper()
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			for _, size := range []int{len(s.records), 1} {
				m := newModel(t, s.options)
				for batch := range slices.Chunk(records(s.records...), size) {
					m.feed(batch)
				}
				s.check(t, m)
				if t.Failed() {
					t.Fatalf("in batches of %d", size)
				}
			}
		})
	}
}

func (s scenario) check(t *testing.T, m *model) {
	t.Helper()
	got := m.outcome()
	compare := func(what string, got, want []string, same func(got, want string) bool) {
		t.Helper()
		if !slices.EqualFunc(got, want, same) {
			t.Errorf("%s:\n\t%s\nwant:\n\t%s", what, strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
		}
	}
	equal := func(got, want string) bool { return got == want }
	compare("live", got.live, s.live, equal)
	compare("rejected", got.reasons, s.rejected, strings.Contains)
	switch last := int64(len(s.records) - 1); {
	case m.refused == nil && s.refused != "":
		t.Errorf("the table did not stop, want %q", s.refused)
	case m.refused != nil &&
		(s.refused == "" || m.refused.Offset != last || !strings.Contains(m.refused.Reason, s.refused)):
		t.Errorf("the table stopped at %v, want %q at offset %d", m.refused, s.refused, last)
	}
	if s.deleted != nil {
		compare("deleted", got.deleted, s.deleted, equal)
	}
	if s.keys != nil {
		compare("keys", got.keys, s.keys, equal)
	}
	if s.columns != "" && got.columns != s.columns {
		t.Errorf("columns %s, want %s", got.columns, s.columns)
	}
	if mode := m.state.Decoding.Mode; s.mode != schema.Undecided && mode != s.mode {
		t.Errorf("mode %q, want %s", mode, s.mode)
	}
	if got.unavailable != s.unavailable {
		t.Errorf("%d unavailable values, want %d", got.unavailable, s.unavailable)
	}
}

// lines is short for []string, which scenarios are full of.
type lines = []string
