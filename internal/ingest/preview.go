package ingest

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/feed/preview"
	"github.com/frazil-io/frazil/internal/read/inspect"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// previewBytes bounds the rows of a preview, which are all in memory.
const previewBytes = 64 << 20

// Preview decodes up to maxRecords from the start of a topic as its table would,
// and returns up to maxRows of the result. It needs no store.
func Preview(ctx context.Context, o Options, topic string, maxRecords, maxRows int) (preview.Preview, error) {
	service, settings := &Service{Options: o}, o.Config.Table(topic)
	s, err := (&follower{service: service, topic: topic}).ask(ctx)
	if err != nil {
		return preview.Preview{}, err
	}
	options := settings.DecodeOptions()
	options.PauseOnError = false // a bad record is one more thing to show
	decoder, err := service.newDecoder(options, s)
	if err != nil {
		return preview.Preview{}, err
	}
	d := draft{state: decode.State{Schema: schema.New()}, latest: map[string]column.Value{}}
	err = d.read(ctx, service.records(ctx, s.topic, s.starts, s.ends), decoder, maxRecords)
	uncarried, stopped := errors.AsType[*decode.SettingsError](err)
	if err != nil && !stopped {
		return preview.Preview{}, fmt.Errorf("preview topic %s: %w", topic, err)
	}

	var described status.Table
	describe(&described, &table.Snapshot{Header: &table.Header{Schema: d.state.Schema, Decoding: d.state.Decoding}})
	out := preview.Preview{
		Topic: topic, Table: settings.Name, Served: o.Config.Serves(topic), Debezium: d.state.Decoding.Debezium,
		Format: described.Format, Mode: described.Mode, Why: described.Why, Key: described.Key, Fields: inspect.Fields(d.state.Schema),
		Envelope: described.Envelope,
		Records:  d.records, Upserts: d.counts[schema.Upsert], Deletes: d.counts[schema.Delete], Rejects: d.counts[schema.Reject],
	}
	out.ProposedColumns = d.proposeColumns()
	othersUnknown := func(schema.Mode) bool { return false }
	out.Warnings = slices.Concat(o.Config.NearMisses(topic), settings.UnusedFields(d.state.Schema, &d.state.Decoding),
		settings.UnusedInMode(d.state.Decoding.Mode, othersUnknown), decoder.Warnings(d.state))
	if stopped {
		out.Warnings = append(out.Warnings, "the table would pause, because "+describeUncarried(uncarried))
	}
	if dropped := s.droppedOffsets(); dropped > 0 && decoder.Keyed(d.state.Decoding) {
		out.Warnings = append(out.Warnings, fmt.Sprintf("the table would be incomplete, because Kafka has dropped the first %d offsets "+
			"of its topic, and with them every key that has not been written since", dropped))
	}
	if s.cleanup.Denied != nil && settings.Mode == "" {
		out.Warnings = append(out.Warnings, fmt.Sprintf("cannot tell whether the topic is compacted: %v, or set the table's mode", s.cleanup.Denied))
	}
	if out.Log, err = d.first(table.Log, maxRows); err != nil {
		return out, err
	}
	out.Rejected, err = d.first(table.Rejected, maxRows)
	return out, err
}

// draft stands in for a table during a preview.
type draft struct {
	state          decode.State
	batches        []column.Batch
	latest         map[string]column.Value // by canonical key, for the records that patch a row
	counts         [schema.Ops]int
	records, bytes int
}

func (d *draft) read(ctx context.Context, runs iter.Seq2[[]column.Record, error], decoder *decode.Decoder, maxRecords int) error {
	for records, err := range runs {
		if err == nil {
			err = d.decode(ctx, decoder, records[:min(len(records), maxRecords-d.records)])
		}
		if err != nil || d.records >= maxRecords || d.bytes >= previewBytes {
			return err
		}
	}
	return nil
}

func (d *draft) decode(ctx context.Context, decoder *decode.Decoder, records []column.Record) error {
	for len(records) > 0 {
		result, err := decoder.Decode(ctx, d.state, batchOf(records, d.state), d.previous)
		if err != nil {
			return err
		}
		if err := result.WarnOfCollisions(d.previous); err != nil {
			return err
		}
		if err := d.migrate(result.Batch); err != nil {
			return err
		}
		d.add(result.Batch)
		taken := result.Consumed()
		if result.Truncate != nil {
			d.truncate(&result.Truncate.Scope, &result.State.Decoding.Sources)
		}
		d.state, d.records, records = result.State, d.records+taken, records[taken:]
	}
	return nil
}

// truncate forgets the rows in the scope.
func (d *draft) truncate(scope *schema.Scope, sources *schema.Sources) {
	text := func(row column.Value, name string) []byte {
		if v := row.Field(name); v != nil {
			return v[0].Bytes
		}
		return nil
	}
	maps.DeleteFunc(d.latest, func(_ string, row column.Value) bool {
		return scope.Covers(sources, text(row, schema.OriginColumn), text(row, scope.RouterField))
	})
}

func (d *draft) previous(keys [][]byte, _ []string) ([]column.Value, error) {
	out := make([]column.Value, len(keys))
	for i, key := range keys {
		out[i] = d.latest[string(key)]
	}
	return out, nil
}

// add numbers the batch's rows as a table would, and notes each key's latest.
func (d *draft) add(b column.Batch) {
	var seqs [schema.Ops][]uint64
	for _, op := range b.Ops {
		rows, i := b.Rows[op], len(seqs[op])
		d.counts[op]++
		seqs[op] = append(seqs[op], uint64(d.counts[schema.Upsert]+d.counts[schema.Delete]+d.counts[schema.Reject]))
		switch key := string(column.StringBytes(rows.System(schema.KeyID).(*array.String), i)); op {
		case schema.Upsert:
			d.latest[key] = rows.AppendRow(nil, i)
		case schema.Delete:
			delete(d.latest, key)
		}
	}
	for op, rows := range b.Rows {
		if rows.Len > 0 {
			rows.Stamp(schema.Op(op), seqs[op])
			d.bytes += rows.Bytes()
		}
	}
	d.batches = append(d.batches, b)
}

// first returns the first rows of the log or of the rejects, in the order of arrival.
func (d *draft) first(v table.Namespace, limit int) (inspect.Sample, error) {
	speller := inspect.NewFormatter(v.Schema(d.state.Schema), limit)
	out := speller.Empty()
	for _, b := range d.batches {
		var spelled [schema.Ops]inspect.Sample
		for _, op := range b.Ops {
			if len(out.Rows) == speller.Limit {
				return out, nil
			}
			if (op == schema.Reject) != (v == table.Rejected) {
				continue
			}
			var err error
			if spelled[op].Rows == nil {
				if spelled[op].Rows, err = speller.Format(b.Rows[op], speller.Limit); err != nil {
					return out, err
				}
			}
			out.Rows, spelled[op].Rows = append(out.Rows, spelled[op].Rows[0]), spelled[op].Rows[1:]
		}
	}
	return out, nil
}
