package decode

import (
	"fmt"

	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/schema"
)

// envelopeSettings are what a decoder knows of its table's envelope.
type envelopeSettings struct {
	envelopes envelope.Table
}

// namesEnvelope reports whether the settings say which envelope every value is in.
func (e *envelopeSettings) namesEnvelope() bool {
	return e.envelopes.Setting != "" && e.envelopes.Setting != envelope.Off
}

// checkEnvelope reports a setting envelope that contradicts a table's stored state.
func (e *envelopeSettings) checkEnvelope(s State) error {
	setting, stored := e.envelopes.Setting, envelope.Name(s.Decoding.Envelopes.Setting)
	held := envelope.Of(&s.Decoding)
	switch {
	case s.Decoding.Format == "", setting == stored:
		return nil
	case stored != "":
		return schema.CheckSetting("envelope", string(setting), string(stored))
	case setting == envelope.Off && held == "":
		return nil
	case held == "":
		return fmt.Errorf("envelope: it is %s, but the table was built from plain records", setting)
	case !setting.Allows(held):
		return fmt.Errorf("envelope: it is %s, but the table was built from %s events", setting, held.Title())
	case s.Decoding.HasLegacyRules() && setting != envelope.Debezium:
		return fmt.Errorf("envelope: it is %s, but the table was built by a version that had no such setting",
			setting)
	default:
		return nil
	}
}

// envelopeWarnings warns of records that look like change events, but that the table stores as plain rows.
func (e *envelopeSettings) envelopeWarnings(s State) []string {
	unread := envelope.Name(s.Decoding.Envelopes.Unread)
	if unread == "" && s.Decoding.HasLegacyRules() {
		unread = envelope.InColumns(s.Schema.Type(), &s.Decoding)
	}
	if unread == "" || e.envelopes.Setting == envelope.Off {
		return nil
	}
	cause := "which are too plain to be told from a user's own records"
	if s.Decoding.HasLegacyRules() {
		cause = "which the version that built the table did not read"
	}
	warning := fmt.Sprintf("records look like %s events, %s. They are stored as they came, so updates and deletes "+
		"may leave wrong rows: set envelope: %s and run `frazil rebuild`", unread.Title(), cause, unread)
	if !s.Decoding.HoldsEvents() {
		warning += ", or set envelope: none if they are your own"
	}
	return []string{warning}
}
