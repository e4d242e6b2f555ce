package envelope

import (
	"fmt"
	"slices"
	"strings"
)

// Off is the setting under which every value is a user's own record.
const Off Name = "none"

var punctuation = strings.NewReplacer("-", "", "_", "", " ", "")

// ParseSetting returns the envelope that the setting names, Off, or "" if envelopes are to be detected. Letter case
// and punctuation make no difference, and neither does a suffix such as the one in canal-json.
func ParseSetting(setting string) (Name, error) {
	word := punctuation.Replace(strings.ToLower(setting))
	switch word {
	case "", "auto":
		return "", nil
	case string(Off), "off", "false":
		return Off, nil
	}
	word = strings.TrimSuffix(strings.TrimSuffix(word, "json"), "avro")
	var names []string
	for i := range envelopes {
		e := &envelopes[i]
		if word == string(e.name) || slices.Contains(e.aliases, word) {
			return e.name, nil
		}
		names = append(names, string(e.name))
	}
	return "", fmt.Errorf("%q is not one of %s, or %s", setting, strings.Join(names, ", "), Off)
}

// Allows reports whether the setting n reads the events of another envelope, as debezium reads those of the
// connectors built on it, and ticdc reads Canal's.
func (n Name) Allows(other Name) bool {
	switch n {
	case Debezium:
		return other.UsesDebezium()
	case TiCDC:
		return other == TiCDC || other == Canal || other == Debezium
	case MongoDB, Scylla, Cassandra, YugabyteDB:
		return other == n || other == Debezium
	default:
		return other == n
	}
}
