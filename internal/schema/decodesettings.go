package schema

import (
	"cmp"
	"fmt"
)

// Mode says whether a table keeps the latest row of each key, or every row.
type Mode string

// The modes. A table is undecided until its first value decodes.
const (
	Undecided Mode = ""
	Keyed     Mode = "keyed"
	Append    Mode = "append"
)

// DecodeSettings is how a table reads its records: the settings that it was built under, and what its records have
// shown so far. It is stored with each commit.
type DecodeSettings struct {
	// Rules is the version of the rules that the table reads its records by. It is set with Format.
	Rules int  `json:"rules,omitzero"`
	Mode  Mode `json:"mode,omitzero"`
	// Why gives the reason for the mode, for the status.
	Why string `json:"why,omitzero"`
	// Format is the format of the first value that decoded.
	Format string `json:"format,omitzero"`
	// Envelope names the envelope that the change events came in. It is empty for Debezium's.
	Envelope string `json:"envelope,omitzero"`
	// Debezium is set once a change event has been seen that Debezium, or a connector built on it, has sent.
	Debezium bool `json:"debezium,omitzero"`
	// MongoDB is set once a change event came from MongoDB, whose keys need unwrapping.
	MongoDB bool `json:"mongodb,omitzero"`
	// IntegerKeys is set if the first value's key was 8 plain bytes. Such keys often start as a registry's frame
	// does, and this keeps them from being mistaken for one.
	IntegerKeys bool `json:"integer_keys,omitzero"`
	// FramedKeys is set if the first key was decoded through the registry. A later key whose schema
	// the registry lacks is then a reject, since as plain bytes it would be another key.
	// PlainKeys is set if it was not. A key whose schema is unknown sets neither.
	FramedKeys bool `json:"framed_keys,omitzero"`
	PlainKeys  bool `json:"plain_keys,omitzero"`
	// DerivedKeys is set once a row's key was taken from its change event, and not only from its record's key.
	DerivedKeys bool `json:"derived_keys,omitzero"`
	// Key and OrderBy are the settings that the rows were resolved under.
	// Key is a list of quoted names.
	Key     string `json:"key,omitzero"`
	OrderBy string `json:"order_by,omitzero"`
	// FormerKey is the Key that the earlier rows of an append table have their keys from, since it was keyed then.
	FormerKey string `json:"former_key,omitzero"`
	// Merge has the merge rule and the aggregates as text. It is empty for the default, merge: last.
	Merge string `json:"merge,omitzero"`
	// Mask identifies the masks, and their key, that every stored record passed through.
	Mask string `json:"mask,omitzero"`
	// Renames rises when the setting rename changes the schema. No record comes with that, and so nothing else
	// would show that a copy of the table lacks the new names.
	Renames int `json:"renames,omitzero"`
	// Ciphertext says what became of the fields that a producer had encrypted, once there were any.
	Ciphertext Ciphertext `json:"ciphertext,omitzero"`
	// Events is kept only if the setting key or aggregate depends on it.
	Events Events `json:"events,omitzero"`

	Envelopes Envelopes `json:"envelopes,omitzero"`
	Framing   Framing   `json:"framing,omitzero"`
	Shaping   Shaping   `json:"shaping,omitzero"`
	// Shadowed has the field names that have appeared both in a record and in an element of its exploded list. Each
	// is followed by a NUL.
	Shadowed string  `json:"shadowed,omitzero"`
	Sources  Sources `json:"sources,omitzero"`

	Imported Imported `json:"imported,omitzero"`

	// Warnings has a line for each thing that a user should know of how the records were read.
	Warnings string `json:"warnings,omitzero"`
}

// CurrentRules is the version of the decoding rules that a new table gets. A table keeps the rules that it was
// built by, and with them its canonical keys, its columns' names and their shapes, until it is rebuilt.
const CurrentRules = 1

// HasLegacyRules reports whether the table was built by version 0 of the rules. Those legacy rules know only
// Debezium's own envelope, and treat a renamed field as a new one.
func (c *DecodeSettings) HasLegacyRules() bool { return c.Rules == 0 && c.Format != "" }

// HoldsEvents reports whether a change event has been seen, in any envelope.
func (c *DecodeSettings) HoldsEvents() bool { return c.Debezium || c.Envelope != "" }

// EnvelopeName returns the envelope that the table's change events came in, or "" if it has had none.
func (c *DecodeSettings) EnvelopeName() string {
	if c.Envelope == "" && c.Debezium {
		return "debezium"
	}
	return c.Envelope
}

// UsesRecordKeys reports whether the table's keys are those that Kafka compacts its topic by.
func (c *DecodeSettings) UsesRecordKeys() bool { return c.Key == "" && !c.DerivedKeys }

// CheckSetting returns an error if a setting is not as it was when the table was built.
func CheckSetting(name, is, was string) error {
	if is == was {
		return nil
	}
	const unset = "not set"
	return fmt.Errorf("%s: it is %s, but was %s when the table was built", name, cmp.Or(is, unset), cmp.Or(was, unset))
}

// Ciphertext is what a table does with encrypted fields.
type Ciphertext string

// The values of Ciphertext.
const (
	CiphertextKept      Ciphertext = "kept"
	CiphertextDecrypted Ciphertext = "decrypted"
)

// Events is what a table's change events have shown of their source so far.
type Events struct {
	// OldRows is what the latest update or delete showed.
	OldRows OldRows `json:"old_rows,omitzero"`
	// Deletes is set once a delete event has been applied.
	Deletes bool `json:"deletes,omitzero"`
	// Snapshots counts the snapshots that have begun, up to two.
	Snapshots int `json:"snapshots,omitzero"`
	// PastSnapshot has a bit for each of the first 64 partitions in which a snapshot has ended.
	PastSnapshot uint64 `json:"past_snapshot,omitzero"`
}

// OldRows says how much of a row's earlier state the source sends with an update or a delete.
type OldRows string

// The kinds of old rows.
const (
	UnknownOldRows OldRows = ""
	WholeOldRows   OldRows = "whole"
	PartialOldRows OldRows = "partial"
)
