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
	// the table at every retry. Both belong to ingest.
	refusal   *feed.Fault
	refusedAt uint64
}

// rename commits what the setting rename changes in the table's columns. It comes before any record is read.
func (in *ingest) rename(ctx context.Context) error {
	state := &in.renaming
	if state.refusal != nil && state.refusedAt == in.table.Head().ID {
		return state.refusal
	}
	err := in.appendRename(ctx)
	if refused, ok := errors.AsType[*decode.RenameError](err); ok {
		state.refusal = feed.Faultf(status.Settings, "%v. The table is as it was", refused)
		state.refusedAt = in.table.Head().ID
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

func (in *ingest) appendRename(ctx context.Context) error {
	state := in.decodeState()
	batch, err := in.decoder.Rename(state)
	if err != nil || batch.Schema == state.Schema {
		return err
	}
	if !batch.Schema.Reads(state.Schema) {
		const why = "the table is rewritten, because rename joins two columns, or brings one under mask or columns"
		in.log.Info(why)
		done := in.sink.Explain(why)
		defer done()
	}
	state.Decoding.Renames++
	if err := in.writer.Append(ctx, batch, state.Decoding); err != nil {
		return err
	}
	return in.sink.Commit()
}
