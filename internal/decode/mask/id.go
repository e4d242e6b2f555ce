package mask

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/frazil-io/frazil/internal/schema"
)

// An id reads: {"card": drop, "email": hash} with key 1a2b3c4d
const keyInID = " with key "

var entryInID = regexp.MustCompile(`("(?:[^"\\]|\\.)*"): (hash|drop)`)

// ParseID returns the actions of the set with the id, by path, and a text that tells its key from others.
func ParseID(id string) (actions map[string]string, keyCheck string) {
	actions = map[string]string{}
	for _, entry := range entryInID.FindAllStringSubmatch(id, -1) {
		path, _ := strconv.Unquote(entry[1]) // Parse has quoted it
		actions[path] = entry[2]
	}
	if at := strings.LastIndex(id, keyInID); at >= 0 {
		keyCheck = id[at:]
	}
	return actions, keyCheck
}

// Added returns the masks that are still to be applied to rows which were stored under the masks was, if they are to
// be under the masks is. Both are by paths in lower case. An error says which stored values cannot be so masked.
func Added(was, is map[string]string) (added map[string]string, err error) {
	for _, path := range slices.Sorted(maps.Keys(was)) {
		outer, action := covering(is, path)
		switch {
		case path == keyColumn && len(is) > 0, action == dropped, outer == path && action == was[path]:
		case outer != "" && outer != path && was[path] == hashed:
			return nil, fmt.Errorf("%q is hashed already, so %q cannot be hashed as a whole", path, outer)
		default:
			return nil, fmt.Errorf("%q was set to %s, and the values that it hid are not stored, so its entry must stay",
				path, was[path])
		}
	}
	added = maps.Clone(is)
	maps.DeleteFunc(added, func(path, action string) bool { return was[path] == action || path == keyColumn })
	return added, nil
}

// covering returns the outermost of the masks that covers the path, or empty strings.
func covering(masks map[string]string, path string) (outer, action string) {
	for end, c := range path + "." {
		if c == '.' && masks[path[:end]] != "" {
			return path[:end], masks[path[:end]]
		}
	}
	return "", ""
}

// IsHash reports whether an action, as ParseID returns it, keeps a column.
func IsHash(action string) bool { return action == hashed }

// MayReach reports whether a path in lower case may name a value in a struct of the type.
// Any path into a list, a map or text may, since the type does not say what those hold.
func MayReach(t schema.Type, path string) bool {
	return path == keyColumn || slices.ContainsFunc(t.Fields, func(f schema.Field) bool {
		name := strings.ToLower(f.Source)
		inner, isWithin := strings.CutPrefix(path, name+".")
		return name == path || strings.HasPrefix(name, path+".") ||
			isWithin && (f.Type.Kind != schema.Struct || MayReach(f.Type, inner))
	})
}
