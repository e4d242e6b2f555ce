package icebergfeed

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/schema"
)

// decideKeys learns from the records how the imported rows get their keys, unless the settings say it.
func (t *trial) decideKeys(ctx context.Context) error {
	keys := &t.maker.keys
	switch {
	case t.maker.isFrazils && t.hasHashedKeys():
		return t.faultf("it is a masked table of Frazil's, whose keys and values are hashed already. " +
			"Restore that table from its lake instead")
	case !keys.IsKeyed || len(t.settings.Decode.Key) > 0 || len(t.rows) == 0:
		return nil
	}
	rows, err := t.makeRows()
	if err != nil {
		return err
	}
	// The imported columns decide the names in a key whose fields are renamed, so the rows come first.
	for i := range rows {
		rows[i].Key = []byte("any key")
	}
	_, samples, err := t.decodeInTurn(ctx, rows, false)
	if err != nil {
		return err
	}
	if len(samples.keyed) > 0 {
		keys.Form, err = decode.LearnKeyForm(samples.keyed, t.keyedColumns(samples.state.Schema))
	}
	keys.UsesStoredKeys = t.maker.isFrazils
	switch {
	case keys.UsesStoredKeys:
		return nil // A form would only say which columns the key has.
	case err != nil:
		return t.faultf("%v, so an imported row cannot get the key that its record would have. %s", err, t.keyAdvice())
	case keys.Form == nil && samples.upserts > 0:
		return t.faultf("the first records of topic %s have no keys. %s, or set mode: append", t.topic, t.keyAdvice())
	case keys.Form == nil:
		return t.faultf("%s, so nothing shows how a row's key is written. %s", t.whyNoRows(ctx), t.keyAdvice())
	default:
		return nil
	}
}

// compareKeys refuses records that decode well, but whose keys no imported row can have.
func (t *trial) compareKeys(ctx context.Context) error {
	if !t.maker.keys.IsKeyed {
		return nil
	}
	rows, err := t.makeRows()
	if err != nil {
		return err
	}
	ofRows, ofRecords, err := t.decodeInTurn(ctx, rows, false)
	if err != nil || len(ofRows.keyed) == 0 {
		return err
	}
	if slices.ContainsFunc(slices.Concat(ofRows.keyed, ofRecords.keyed), namesOrigin) {
		return t.faultf("topic %s holds several source tables, whose rows are kept apart by %q in their keys, and "+
			"nothing says which of them an imported row is from. Set key_source in place of key, and import a "+
			"table that has its columns, such as _source_db", t.topic, schema.OriginColumn)
	}
	if len(ofRecords.keyed) == 0 {
		return nil
	}
	imported := describeFields(ofRows.keyed[0])
	if !slices.ContainsFunc(ofRecords.keyed, func(r decode.KeyedRow) bool { return describeFields(r) == imported }) {
		return t.faultf("its rows' keys have %s, but those of the first records have %s. %s",
			imported, describeFields(ofRecords.keyed[0]), t.keyAdvice())
	}
	return t.checkUUIDs(ofRecords)
}

// namesOrigin reports whether a key tells a later source table from the first. Which table
// is the first depends on where the topic is read from, so even Frazil's own stored keys may not match.
func namesOrigin(r decode.KeyedRow) bool {
	return slices.Contains(decode.KeyFieldNames(r.Key), schema.OriginColumn)
}

func describeFields(r decode.KeyedRow) string {
	if names := decode.KeyFieldNames(r.Key); names != nil {
		return fmt.Sprintf("the fields %.200q", names)
	}
	return "no fields"
}

// checkUUIDs refuses keys that spell a UUID in another way than an imported row does. Its file has only the bytes.
func (t *trial) checkUUIDs(ofRecords outcome) error {
	for _, name := range t.snapshot.UUIDs {
		for _, r := range ofRecords.keyed {
			v := r.Row.Field(ofRecords.state.Schema.SourceOf(name))
			if v == nil || v[0].Kind != schema.String || !bytes.Contains(r.Key, v[0].Bytes) {
				continue
			}
			if id, err := uuid.ParseBytes(v[0].Bytes); err == nil && id.String() != string(v[0].Bytes) {
				return t.faultf("the key's column %.200q is a uuid there, which is imported in lower case and with "+
					"hyphens, but the records write it in another way. Import a copy of the table that has "+
					"this column as text, written as in the records", name)
			}
		}
	}
	return nil
}

func (t *trial) keyAdvice() string {
	if names := t.snapshot.Identifiers; names != nil {
		return "Name the key's columns, as in key: [" + strings.Join(names, ", ") + "]"
	}
	return "Name the key's columns in key"
}

var hashedKey = regexp.MustCompile(`^[0-9a-f]{64}$`)

// hasHashedKeys reports whether the first imported row has a stored key that looks hashed, unlike the first record's.
func (t *trial) hasHashedKeys() bool {
	if len(t.rows) == 0 || len(t.alone.keyed) > 0 && hashedKey.Match(t.alone.keyed[0].Key) {
		return false
	}
	key := t.rows[0].Field(keyColumn)
	return key != nil && hashedKey.Match(key[0].Bytes)
}

func (t *trial) keyedColumns(both *schema.Schema) (columns []decode.KeyedColumn) {
	for _, f := range t.maker.columns.Fields {
		columns = append(columns, decode.KeyedColumn{
			Name: f.Source, Type: f.Type, IsIdentifier: slices.Contains(t.snapshot.Identifiers, f.Source),
			InRecords: both.SourceOf(f.Source),
		})
	}
	return columns
}
