package lineage_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/decode/confluent"
	"github.com/frazil-io/frazil/internal/decode/confluent/confluenttest"
	"github.com/frazil-io/frazil/internal/feed/verify"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/disk/faultfs"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/keyindex"
)

type (
	lines    = []string
	settings = map[string]string
	records  = []column.Record
)

// avroRecord returns the schema of a record. A field is name:type, and any name may be followed by <alias.
func avroRecord(name string, fields ...string) string {
	named := func(names string) string {
		name, aliases, ok := strings.Cut(names, "<")
		if !ok {
			return fmt.Sprintf(`"name":%q`, name)
		}
		return fmt.Sprintf(`"name":%q,"aliases":["%s"]`, name, strings.ReplaceAll(aliases, "<", `","`))
	}
	var encoded []string
	for _, field := range fields {
		names, kind, _ := strings.Cut(field, ":")
		encoded = append(encoded, fmt.Sprintf(`{%s,"type":%s}`, named(names), avroType(kind)))
	}
	return fmt.Sprintf(`{"type":"record",%s,"fields":[%s]}`, named(name), strings.Join(encoded, ","))
}

func avroType(kind string) string {
	if strings.ContainsAny(kind, "{[") {
		return kind
	}
	return `"` + kind + `"`
}

func union(branches ...string) string {
	var encoded []string
	for _, branch := range branches {
		encoded = append(encoded, avroType(branch))
	}
	return "[" + strings.Join(encoded, ",") + "]"
}

func arrayOf(items string) string { return `{"type":"array","items":` + avroType(items) + `}` }
func mapOf(values string) string  { return `{"type":"map","values":` + avroType(values) + `}` }

func frame(id int) []byte { return binary.BigEndian.AppendUint32([]byte{0}, uint32(id)) }

// avro frames integers, which are also counts and indexes, and strings.
func avro(id int, items ...any) []byte {
	data := frame(id)
	for _, item := range items {
		if text, ok := item.(string); ok {
			data = append(binary.AppendVarint(data, int64(len(text))), text...)
		} else {
			data = binary.AppendVarint(data, int64(item.(int)))
		}
	}
	return data
}

// message encodes field numbers, each followed by an integer or a string.
func message(fields ...any) string {
	var data []byte
	for i := 0; i < len(fields); i += 2 {
		number := protowire.Number(fields[i].(int))
		if text, ok := fields[i+1].(string); ok {
			data = protowire.AppendString(protowire.AppendTag(data, number, protowire.BytesType), text)
		} else {
			data = protowire.AppendVarint(protowire.AppendTag(data, number, protowire.VarintType),
				uint64(fields[i+1].(int)))
		}
	}
	return string(data)
}

func protobuf(id int, fields ...any) []byte {
	return append(append(frame(id), 0), message(fields...)...)
}

func jsonOf(id int, text string) []byte { return append(frame(id), text...) }

func values(all ...[]byte) (out records) {
	for _, value := range all {
		out = append(out, column.Record{Value: value})
	}
	return out
}

// keyed takes keys and values in turn.
func keyed(all ...[]byte) (out records) {
	for pair := range slices.Chunk(all, 2) {
		out = append(out, column.Record{Key: pair[0], Value: pair[1]})
	}
	return out
}

const maskKey = "0123456789abcdef"

func hash(text string) string {
	mac := hmac.New(sha256.New, []byte(maskKey))
	mac.Write([]byte(text))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

// scenario is some records and what must come of them.
type scenario struct {
	name string
	// schemas have the ids 1, 2 and so on.
	schemas lines
	options decode.Options
	records records
	// released is how many of the records a version with legacy rules has stored.
	released int
	// renames has the value that the setting rename gets, with a restart, after so many records.
	renames map[int]settings

	// live has the rows under their columns' names, without nulls. <x> stands for the hash of x.
	live lines
	// columns has the name and the field id of each column, if set.
	columns string
	// keys are those of the live rows, if set.
	keys lines
	// warnings and refused have a part of each warning, and of the reason that stops the table.
	warnings lines
	refused  string
	rejected int
	// rewrites is set if the chunks must be replaced when each record has a commit of its own.
	rewrites bool
	// unverifiable is set if a row differs from what its record would give now.
	unverifiable bool
}

// play runs each scenario through a real table: at once, with a commit after each record, and with a restart too.
func play(t *testing.T, scenarios []scenario) {
	t.Helper()
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			for _, pace := range []string{"at once", "commits", "restarts"} {
				t.Run(pace, func(t *testing.T) { s.play(t, pace) })
			}
		})
	}
}

func (s scenario) play(t *testing.T, pace string) {
	r := newRig(t, s.schemas, s.options)
	r.legacyRules = true
	r.feed(s.records[:s.released])
	r.legacyRules = false
	start := s.released
	for end := start + 1; end <= len(s.records); end++ {
		renames, changes := s.renames[end]
		if pace == "at once" && !changes && end < len(s.records) {
			continue
		}
		r.feed(s.records[start:end])
		start = end
		if changes {
			r.decoding.Rename = renames
		}
		if changes || pace == "restarts" {
			r.restart()
		}
	}

	live, keys := r.live()
	for i, row := range live {
		for _, part := range strings.Split(strings.Join(s.live, ""), "<")[1:] {
			text, _, _ := strings.Cut(part, ">")
			row = strings.ReplaceAll(row, hash(text), "<"+text+">")
		}
		live[i] = row
	}
	require.Equal(t, s.live, live)
	if s.columns != "" {
		require.Equal(t, s.columns, r.columns())
	}
	if s.keys != nil {
		require.Equal(t, s.keys, keys)
	}
	require.EqualValues(t, s.rejected, r.table.Head().Totals[table.Rejected].Rows)
	require.Equal(t, s.refused == "", r.refusal == "", r.refusal)
	require.Contains(t, r.refusal, s.refused)
	warnings := r.decoder.Warnings(r.state())
	require.True(t, slices.EqualFunc(warnings, s.warnings, strings.Contains), "warnings: %q", warnings)
	if pace != "at once" {
		require.Equal(t, s.rewrites, r.rewrote, "whether the table was rewritten")
	}
	if !s.unverifiable && s.refused == "" {
		r.verify()
	}
}

// rig is a table in memory, with its decoder and its registry.
type rig struct {
	t        *testing.T
	decoding decode.Options
	storing  table.Options
	store    *table.Store
	table    *table.Table
	writer   *table.Writer
	decoder  *decode.Decoder
	fed      records
	// legacyRules makes it store what a version of Frazil without lineages stored.
	legacyRules bool
	rewrote     bool
	refusal     string
}

func newRig(t *testing.T, schemas lines, o decode.Options) *rig {
	t.Helper()
	registry := &confluenttest.Registry{}
	for i, text := range schemas {
		entry := confluenttest.Entry{Subject: "s", ID: i + 1, Schema: sr.Schema{Schema: text}}
		if strings.HasPrefix(text, "message") {
			entry.Schema = sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; package p; ` + text}
		} else if strings.Contains(text, `"properties"`) {
			entry.Schema.Type = sr.TypeJSON
		}
		registry.Add(entry)
	}
	server := httptest.NewServer(registry)
	t.Cleanup(server.Close)
	var err error
	o.Registry, err = confluent.New(confluent.Options{URL: server.URL})
	require.NoError(t, err)
	o.MaskKey = maskKey

	r := &rig{t: t, decoding: o}
	r.storing = table.Options{OrderBy: o.OrderBy, Key: o.Key, History: time.Hour, LogRetention: time.Hour,
		MaxSnapshots: 99}
	if o.MergesRows() {
		r.storing.Rule = keyindex.Arrival
	}
	r.store, err = table.OpenStore(faultfs.New(1), "data", time.Now)
	require.NoError(t, err)
	r.table, err = r.store.Create("t", r.storing, table.Progress{Source: "t", Positions: make([]table.Position, 1)})
	require.NoError(t, err)
	r.open()
	t.Cleanup(func() { r.writer.Close() })
	return r
}

func (r *rig) open() {
	var err error
	r.writer, err = r.table.NewWriter(r.t.Context(), memory.Budgets{})
	require.NoError(r.t, err)
	r.decoder, err = decode.New(r.decoding)
	require.NoError(r.t, err)
	err = r.decoder.Check(r.state())
	if err == nil {
		err = r.rename()
	}
	if refused, ok := errors.AsType[*decode.RenameError](err); ok {
		r.refusal = refused.Error()
		return
	}
	require.NoError(r.t, err)
}

// rename applies the setting rename, as ingest does when it starts.
func (r *rig) rename() error {
	batch, err := r.decoder.Rename(r.state())
	if err != nil {
		return err
	}
	before := r.table.Head()
	if err := r.writer.Append(r.t.Context(), batch, r.writer.Decoding()); err != nil {
		return err
	}
	r.rewrote = r.rewrote || r.table.Head() != before && r.table.Head().Cause == table.Rewrite
	again, err := r.decoder.Rename(r.state())
	require.NoError(r.t, err)
	require.Same(r.t, batch.Schema, again.Schema, "the setting changes the table each time")
	return r.writer.Commit()
}

func (r *rig) restart() {
	r.writer.Close()
	var err error
	r.table, err = r.store.Open("t", func(string) table.Options { return r.storing })
	require.NoError(r.t, err)
	r.open()
}

func (r *rig) state() decode.State {
	return decode.State{Schema: r.writer.Schema(), Decoding: r.writer.Decoding()}
}

// feed stores the records and commits, unless the table has stopped.
func (r *rig) feed(batch records) {
	batch = slices.Clone(batch)
	for i := range batch {
		batch[i].Offset = int64(len(r.fed) + i)
	}
	r.fed = append(r.fed, batch...)
	for len(batch) > 0 && r.refusal == "" {
		result, err := r.decoder.Decode(r.t.Context(), r.state(), batch, r.writer.PreviousIn(r.t.Context()))
		if err == nil {
			if r.legacyRules {
				result.State.Decoding.Rules, result.Batch.Schema.Lineage = 0, nil
			}
			before := r.table.Head()
			err = r.writer.Append(r.t.Context(), result.Batch, result.State.Decoding)
			r.rewrote = r.rewrote || r.table.Head() != before && r.table.Head().Cause == table.Rewrite
		}
		if refused, ok := errors.AsType[*decode.SettingsError](err); ok {
			r.refusal = refused.Reason
			break
		}
		require.NoError(r.t, err)
		batch = batch[result.Consumed():]
		r.writer.Progress.Positions[0].Offset += int64(result.Consumed())
	}
	require.NoError(r.t, r.writer.Commit())
}

func (r *rig) live() (rows, keys lines) {
	head := r.table.Head()
	for stored, err := range r.table.Scan(r.t.Context(), head.Lists[table.Live].Parts, nil) {
		require.NoError(r.t, err)
		stored, err = stored.Cast(head.Schema)
		require.NoError(r.t, err)
		for i := range stored.Len {
			text := []byte("{")
			for c, f := range head.Schema.Fields {
				text = column.AppendCellJSON(column.AppendName(text, f.Name), f.Type, stored.Columns[c], i)
			}
			var row any
			require.NoError(r.t, json.Unmarshal(append(text, '}'), &row))
			text, err = json.Marshal(withoutNulls(row))
			require.NoError(r.t, err)
			rows = append(rows, strings.ReplaceAll(string(text), `"`, ""))
			keys = append(keys, stored.System(schema.KeyID).ValueStr(i))
		}
	}
	return rows, keys
}

func (r *rig) columns() string {
	var columns lines
	for _, f := range r.table.Head().Schema.Fields {
		columns = append(columns, fmt.Sprint(f.Name, ":", f.ID))
	}
	return strings.Join(columns, " ")
}

func withoutNulls(value any) any {
	switch value := value.(type) {
	case map[string]any:
		maps.DeleteFunc(value, func(_ string, member any) bool { return withoutNulls(member) == nil })
	case []any:
		for _, element := range value {
			withoutNulls(element)
		}
	}
	return value
}

// verify requires that the records give the same rows under the table's final state.
func (r *rig) verify() {
	options := r.decoding
	options.Replay = true
	decoder, err := decode.New(options)
	require.NoError(r.t, err)
	lease := r.table.LeaseHead()
	defer lease.Release()
	verdict, err := verify.Run(r.t.Context(), verify.Job{
		Lease: lease, Options: r.storing, Decoder: decoder,
		Records: func(yield func(records, error) bool) { yield(r.fed, nil) },
		Kept:    func(int32, int64) bool { return true },
	})
	require.NoError(r.t, err)
	require.Empty(r.t, verdict.Examples)
}
