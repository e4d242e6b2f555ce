package avro

import (
	"encoding/json"

	"github.com/frazil-io/frazil/internal/decode/logical"
)

// IsStrictlyValid reports whether a schema has no faults but in its defaults, and in Avro's copy of a Connect
// decimal. Tables with legacy rules refused any other, such as one with an invalid logical type.
func IsStrictlyValid(text string, references ...string) bool {
	_, err := parseRewritten(text, references, func(text string) string {
		var tree any
		if json.Unmarshal([]byte(text), &tree) != nil {
			return text
		}
		dropExcusedAttributes(tree)
		rewritten, _ := json.Marshal(tree) // What came from JSON always goes back to it.
		return string(rewritten)
	})
	return err == nil
}

func dropExcusedAttributes(tree any) {
	switch tree := tree.(type) {
	case []any:
		for _, element := range tree {
			dropExcusedAttributes(element)
		}
	case map[string]any:
		delete(tree, "default")
		if name := connectName(tree); name.Name == logical.DecimalName && name.Scale != "" {
			delete(tree, "logicalType")
		}
		for _, member := range tree {
			dropExcusedAttributes(member)
		}
	}
}
