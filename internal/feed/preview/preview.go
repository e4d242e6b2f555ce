// Package preview shows what the first records of a topic would become, without storing a table.
package preview

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/feed/kafkafeed"
	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/read/inspect"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
)

// Request says what to preview.
type Request struct {
	Topic string
	// Decode is how the topic's table would read its records.
	Decode decode.Options
	// MaxRecords are read from the start of the topic, and MaxRows of the result are returned.
	MaxRecords, MaxRows int
	// HasImport is set if the table would start from the rows of another, which a preview leaves out.
	HasImport bool
	// SettingsWarnings describes the settings that would do nothing for a table in that state.
	SettingsWarnings func(decode.State) []string
}

// Run decodes the first records of a topic as its table would. It leaves Table and Served to the caller.
func Run(ctx context.Context, client *kafka.Client, r Request) (Preview, error) {
	topic, err := kafkafeed.FetchTopicState(ctx, client, r.Topic, nil)
	if err != nil {
		return Preview{}, err
	}
	r.Decode.PauseOnError = false // a bad record is one more thing to show
	decoder, err := topic.NewDecoder(r.Decode)
	if err != nil {
		return Preview{}, err
	}
	d := draft{state: decode.State{Schema: schema.New()}, latest: map[string]column.Value{}}
	err = d.read(ctx, kafkafeed.Replay(ctx, client, topic.Topic, topic.Starts, topic.Ends), decoder, r.MaxRecords)
	unfit, wouldPause := errors.AsType[*decode.SettingsError](err)
	if err != nil && !wouldPause {
		return Preview{}, fmt.Errorf("preview topic %s: %w", r.Topic, err)
	}

	out := d.summarize()
	out.Topic = r.Topic
	out.Warnings = slices.Concat(r.SettingsWarnings(d.state), decoder.Warnings(d.state))
	if wouldPause {
		out.Warnings = append(out.Warnings, "the table would pause, because "+kafkafeed.DescribeSettingsError(unfit))
	}
	if r.HasImport {
		out.Warnings = append(out.Warnings, "this shows the records alone. The table would begin with the rows "+
			"and the column types of start_from")
	} else if dropped := topic.DroppedOffsets(); dropped > 0 && decoder.Keyed(d.state.Decoding) {
		out.Warnings = append(out.Warnings, fmt.Sprintf("the table would be incomplete, because Kafka has dropped the "+
			"first %d offsets of its topic, and with them every key that has not been written since", dropped))
	}
	if denied := topic.Cleanup.Denied; denied != nil && r.Decode.Mode == "" {
		out.Warnings = append(out.Warnings,
			fmt.Sprintf("cannot tell whether the topic is compacted: %v, or set the table's mode", denied))
	}
	if out.Log, err = d.first(table.Log, r.MaxRows); err != nil {
		return out, err
	}
	out.Rejected, err = d.first(table.Rejected, r.MaxRows)
	return out, err
}

// summarize describes the table that the records have made.
func (d *draft) summarize() Preview {
	decoding := &d.state.Decoding
	out := Preview{
		Format: decoding.Format, Debezium: decoding.Debezium, Envelope: decoding.EnvelopeName(),
		Mode: string(decoding.Mode), Why: decoding.Why,
		Fields: inspect.Fields(d.state.Schema), ProposedColumns: d.proposeColumns(),
		Records: d.records,
		Upserts: d.counts[schema.Upsert], Deletes: d.counts[schema.Delete], Rejects: d.counts[schema.Reject],
	}
	for _, f := range d.state.Schema.Fields {
		if f.Key {
			out.Key = append(out.Key, f.Name)
		}
	}
	return out
}
