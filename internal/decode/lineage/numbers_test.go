package lineage_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/frazil-io/frazil/internal/decode"
)

func TestNumbersThatIdentifyNothing(t *testing.T) {
	// numbered returns a message as Connect's converter writes it, with its fields numbered by position.
	numbered := func(name string, fields ...string) string {
		text := "message " + name + " {"
		for i, f := range fields {
			if !strings.Contains(f, " ") {
				f = "string " + f
			}
			text += fmt.Sprintf("%s = %d;", f, i+1)
		}
		return text + "}"
	}
	masked := decode.Options{Mask: settings{"a": "hash"}}
	play(t, []scenario{
		{name: "Connect drops a column and adds one", options: masked,
			schemas: lines{numbered("Value", "a", "b"), numbered("Value", "b", "c")},
			records: values(protobuf(1, 1, "w", 2, "x"), protobuf(2, 1, "y", 2, "z")),
			live:    lines{"{a:<w>,b:x}", "{b:y,c:z}"}},
		{name: "Connect renames a column",
			schemas: lines{numbered("Value", "a", "b"), numbered("Value", "c", "b")},
			records: values(protobuf(1, 1, "w", 2, "x"), protobuf(2, 1, "y", 2, "z")),
			live:    lines{"{b:x,c:w}", "{b:z,c:y}"}},
		{name: "Connect renames or replaces the last column",
			schemas: lines{numbered("Value", "a", "b"), numbered("Value", "a", "c")},
			records: values(protobuf(1, 1, "w", 2, "x"), protobuf(2, 1, "y", 2, "z")),
			live:    lines{"{a:w,c:x}", "{a:y,c:z}"}, warnings: lines{`"c" has the Protobuf number that "b" had`}},
		{name: "a number that a column had before they shifted",
			schemas: lines{numbered("Value", "a", "b", "int32 n"), numbered("Value", "b", "int32 n"),
				numbered("Value", "b", "c", "int32 m")},
			records: values(protobuf(1, 3, 1), protobuf(2, 2, 2), protobuf(3, 3, 3)),
			live:    lines{"{a:,b:,n:1}", "{b:,n:2}", "{b:,c:,m:3}"}},
		{name: "a masked column is dropped", options: masked,
			schemas: lines{numbered("users", "a", "b"), numbered("users", "b")},
			records: values(protobuf(1, 1, "w", 2, "x"), protobuf(2, 1, "y")), live: lines{"{a:<w>,b:x}", "{b:y}"}},
		{name: "a field is put before several",
			schemas: lines{numbered("users", "a", "b"), numbered("users", "c", "a", "b")},
			records: values(protobuf(1, 1, "u", 2, "v"), protobuf(2, 1, "x", 2, "y", 3, "z")),
			live:    lines{"{a:u,b:v}", "{a:y,b:z,c:x}"}},
		{name: "a field moves to a number of another type",
			schemas: lines{numbered("users", "int32 n", "a"), numbered("users", "a", "b")},
			records: values(protobuf(1, 1, 1, 2, "x"), protobuf(2, 1, "y", 2, "z")),
			live:    lines{"{a:x,n:1}", "{a:y,b:z}"}},
		{name: "two messages with one name and nothing else in common", options: masked,
			schemas: lines{numbered("Event", "a", "b"), numbered("Event", "c", "int32 n")},
			records: values(protobuf(1, 1, "x", 2, "y"), protobuf(2, 1, "z", 2, 1), protobuf(1, 1, "x", 2, "y")),
			live:    lines{"{a:<x>,b:y}", "{c:z,n:1}", "{a:<x>,b:y}"}},
		{name: "the number of a masked field that was removed", options: masked,
			schemas: lines{numbered("M", "k", "a"), numbered("M", "k"), numbered("M", "k", "b")},
			records: values(protobuf(1, 2, "x"), protobuf(2), protobuf(3, 2, "y")),
			live:    lines{"{a:<x>,k:}", "{k:}", "{b:y,k:}"}},
		{name: "a masked field becomes a list under a new name", options: masked,
			schemas: lines{numbered("M", "a"), numbered("M", "repeated string b")},
			records: values(protobuf(1, 1, "x"), protobuf(2, 1, "y")), live: lines{"{a:<x>}", `{b:<["y"]>}`}},
	})
}
