// Package decode turns records into batches of rows. docs/records.md describes the results as a user
// sees them; this comment follows one record through the code.
//
// [Decoder.Decode] starts a pass (pass.go), which takes each record through the four stages below. The
// files of a stage share a prefix, and each holds one step: a type with its own buffers. What the steps
// share is in the workspace (workspace.go), above all the change (change.go) that they fill in. A change
// is an upsert, a delete or a truncate. Most records hold one.
//
// # 1. Read the record (read.go)
//
//   - keyReader and valueReader ask package serde for the key and the value. It finds the framing and
//     the format, and returns a tree of nodes, a column.Value. No later step depends on the format.
//   - valueReader explodes a list into several values, and repeatMerger merges repeated JSON fields.
//   - eventReader asks package envelope whether a value holds change events, and takes their rows.
//   - fieldRenamer gives each field the name that the table knows it by, with package lineage.
//   - embeddedJSONParser parses the fields that hold JSON as text.
//
// # 2. Decide its key (key.go)
//
// keyResolver starts from the record's key, in the form that package canonical gives it.
//
//   - eventKeyReader takes the key from the change event, if the producer put it there.
//   - originTracker notes which source table the event came from.
//   - keyColumnPicker applies the setting key, and placementChecker stops at an update that
//     would leave a row behind under its old key.
//     Without that setting, oldKeyFinder notices an update that changes the record's key.
//   - keyQualifier adds the source table to the key, if several share the topic.
//
// # 3. Prepare its row (row.go)
//
// Some changes need their key's previous row. The first pass stops at such a change. Decode then reads
// the rows that the next records need (previous_load.go), and makes a second pass with them (previous.go).
//
//   - moveChecker confirms the delete of the old key, for an update that changed its key.
//   - rowCompleter fills in what a patch, a partial row or a placeholder left out.
//   - sourceColumnAdder adds the columns of source_columns.
//   - rowConverter applies masks and type overrides, with packages mask and override.
//   - aggregateReviser and package merge apply the merge rule.
//
// # 4. Add it to the batch (batch.go)
//
//   - migrator works out what a renamed field means for the stored rows, with package migration.
//   - schemaFitter widens the table's schema, if the row needs that.
//   - batchBuilder appends the row to its Arrow columns.
//
// If a step fails, the record becomes a reject. But a record that the settings cannot store rightly (a
// Refusal of package decode/plan) stops the table with a [SettingsError], and an unavailable registry fails
// the whole call. memory.go bounds what a record may take on the way.
//
// A plain JSON record that needs no step but its type overrides skips them all: see pass_direct.go.
//
// [Decoder.DecodeRows] takes rows that have no record through the same stages, from the renaming of
// their fields on: see decode_rows.go. Records then have to agree with imported rows, in their keys
// (key_imported.go, key_form.go) and in their types (row_imported.go).
//
// # Where new code goes
//
//   - An envelope is a file in package envelope, whose doc comment lists what else it needs.
//   - A framing or a format is a package of its own, which package serde calls: see its doc comment.
//   - A setting is a field of [Options], checked in [New]. If it changes what is stored, the table
//     records it in schema.DecodeSettings, and [Decoder.Check] compares the two. If it reads or
//     changes rows, leavesRowsAlone must report false for it.
package decode
