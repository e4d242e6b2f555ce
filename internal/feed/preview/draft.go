package preview

import (
	"context"
	"maps"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/feed/kafkafeed"
	"github.com/frazil-io/frazil/internal/read/inspect"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
)

// maxBytes bounds the rows of a preview, which are all in memory.
const maxBytes = 64 << 20

// draft stands in for a table during a preview.
type draft struct {
	state          decode.State
	batches        []column.Batch
	latest         map[string]column.Value // by canonical key, for the records that patch a row
	counts         [schema.Ops]int
	records, bytes int
}

func (d *draft) read(ctx context.Context, runs kafkafeed.Records, decoder *decode.Decoder, maxRecords int) error {
	for records, err := range runs {
		if err == nil {
			err = d.decode(ctx, decoder, records[:min(len(records), maxRecords-d.records)])
		}
		if err != nil || d.records >= maxRecords || d.bytes >= maxBytes {
			return err
		}
	}
	return nil
}

func (d *draft) decode(ctx context.Context, decoder *decode.Decoder, records []column.Record) error {
	for len(records) > 0 {
		result, err := decoder.Decode(ctx, d.state, kafkafeed.FirstBatch(records, d.state), d.previous)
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
		d.state = result.State
		d.records += taken
		records = records[taken:]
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
		seq := d.counts[schema.Upsert] + d.counts[schema.Delete] + d.counts[schema.Reject]
		seqs[op] = append(seqs[op], uint64(seq))
		key := string(column.StringBytes(rows.System(schema.KeyID).(*array.String), i))
		switch op {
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
func (d *draft) first(namespace table.Namespace, limit int) (inspect.Sample, error) {
	formatter := inspect.NewFormatter(namespace.Schema(d.state.Schema), limit)
	out := formatter.Empty()
	for _, b := range d.batches {
		var formatted [schema.Ops]inspect.Sample
		for _, op := range b.Ops {
			if len(out.Rows) == formatter.Limit {
				return out, nil
			}
			if (op == schema.Reject) != (namespace == table.Rejected) {
				continue
			}
			var err error
			if formatted[op].Rows == nil {
				if formatted[op].Rows, err = formatter.Format(b.Rows[op], formatter.Limit); err != nil {
					return out, err
				}
			}
			out.Rows = append(out.Rows, formatted[op].Rows[0])
			formatted[op].Rows = formatted[op].Rows[1:]
		}
	}
	return out, nil
}
