package schema

// Envelopes is what a table knows of the envelopes of its change events, beside their name.
type Envelopes struct {
	// Setting is the setting envelope, in its standard form, if records were read under it.
	Setting string `json:"setting,omitzero"`
	// Unread names an envelope that records seemed to be in, though they were stored as they came.
	Unread string `json:"unread,omitzero"`
	// KeyColumns describes the key that the first event named. A tombstone's key is converted by it.
	KeyColumns string `json:"key_columns,omitzero"`
	// Dropped lists the source tables that were dropped and still have their rows. Each name is formatted as
	// Sources.First is, between a tab and a line feed.
	Dropped string `json:"dropped,omitzero"`
	// TextKeys is what the events have shown of those keys of their records that have no fields.
	TextKeys TextKeys `json:"text_keys,omitzero"`
}

// TextKeys says whether the text of a record's key matches the key that its event names.
type TextKeys string

// The kinds of text keys. The kind is empty until an event has come with such a key.
const (
	MatchingTextKeys  TextKeys = "spelled"
	UnrelatedTextKeys TextKeys = "unrelated"
)
