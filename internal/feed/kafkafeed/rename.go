package kafkafeed

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// renameState is how far a feed has come with the setting rename.
type renameState struct {
	// isDone is set once the table's columns have the names that the setting gives.
	isDone atomic.Bool
	// refusal is why the rows of the commit refusedAt could not be rewritten. To find that out again would read
	// the table at every retry. Both belong to whoever has the sink.
	refusal   *feed.Fault
	refusedAt uint64
}

// ApplyRename commits what the setting rename changes in the table's columns. It must come before the decoder gives
// the sink any row: a decoder that meets a new name first ties it to a column, but joins none that are stored.
func (b *binding) ApplyRename(ctx context.Context, sink feed.Sink, decoder *decode.Decoder) error {
	state := &b.renaming
	if state.refusal != nil && state.refusedAt == b.table.Head().ID {
		return state.refusal
	}
	err := b.appendRename(ctx, sink, decoder)
	if refused, ok := errors.AsType[*decode.RenameError](err); ok {
		state.refusal = feed.Faultf(status.Settings, "%v. The table is as it was", refused)
		state.refusedAt = b.table.Head().ID
		return state.refusal
	}
	if _, noRoom := errors.AsType[*table.NoRoomError](err); noRoom {
		return feed.Faultf(status.DiskFull, "rename changes stored values, and there is no room to rewrite the table: "+
			"%v. Make room, and it goes on by itself", err)
	}
	if err == nil {
		state.isDone.Store(true)
	}
	return err
}

// awaitsRename reports whether ingest has yet to commit a change of the setting rename. A read that is to be fresh
// must wait for that, or it would show the old names after a restart.
func (f *Feed) awaitsRename() bool {
	decoder, head := f.decoder.Load(), f.table.Head()
	if f.renaming.isDone.Load() || decoder == nil || head == nil {
		return false
	}
	batch, err := decoder.Rename(decode.State{Schema: head.Schema, Decoding: head.Decoding})
	return err == nil && batch.Schema != head.Schema
}

func (b *binding) appendRename(ctx context.Context, sink feed.Sink, decoder *decode.Decoder) error {
	writer := sink.Writer()
	state := decode.State{Schema: writer.Schema(), Decoding: writer.Decoding()}
	batch, err := decoder.Rename(state)
	if err != nil || batch.Schema == state.Schema {
		return err
	}
	if !batch.Schema.Reads(state.Schema) {
		const why = "the table is rewritten, because rename joins two columns, or brings one under mask or columns"
		b.log.Info(why)
		done := sink.Explain(why)
		defer done()
	}
	state.Decoding.Renames++
	if err := writer.Append(ctx, batch, state.Decoding); err != nil {
		return err
	}
	return sink.Commit()
}
