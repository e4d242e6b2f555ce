package decode_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
)

var byEmail = decode.Options{Key: lines{"email"}}

func idKey(id int) string { return fmt.Sprintf(`{"id":%d}`, id) }

func user(id int, email string, n int) string {
	return fmt.Sprintf(`{"email":%q,"id":%d,"n":%d}`, email, id, n)
}

func insert(id int, email string, n int) string {
	return event(idKey(id), "c", "null", user(id, email, n))
}

// update has no old row, as under Postgres's default replica identity.
func update(id int, email string, n int) string {
	return event(idKey(id), "u", "null", user(id, email, n))
}

func flat(id int, email string, n int, more string) string {
	return idKey(id) + " => " + strings.TrimSuffix(user(id, email, n), "}") + "," + more + "}"
}

const (
	leftBehind  = "an old row could be left behind"
	cannotFind  = "its row cannot be found"
	flatCreate  = `"__deleted":false,"__op":"c"`
	flatUpdate  = `"__deleted":false,"__op":"u"`
	flatDeleted = `"__deleted":true`
)

func TestKeyOutsideTheRecordKeyWithoutOldRows(t *testing.T) {
	a, b := insert(1, "a", 1), insert(2, "b", 1)
	scenarios := []scenario{
		{
			name: "updates that keep the key",
			records: lines{
				a,
				b,
				update(1, "a", 2),
				update(1, "a", 3),
				event(idKey(2), "u", user(2, "", 0), user(2, "b", 4)),
			},
			live: lines{user(1, "a", 3), user(2, "b", 4)},
		},
		{
			name:    "an update of the key",
			records: lines{a, update(1, "z", 1)},
			live:    lines{user(1, "a", 1)},
			refused: leftBehind,
		},
		{
			name: "an update to the key of another row", records: lines{a, b, update(1, "b", 1)},
			live: lines{user(1, "a", 1), user(2, "b", 1)}, refused: leftBehind,
		},
		{
			name:    "an update of the key to null",
			records: lines{a, event(idKey(1), "u", "null", `{"id":1,"email":null}`)},
			live:    lines{user(1, "a", 1)},
			refused: leftBehind,
		},
		{
			name:    "an update of the key to its filler",
			records: lines{a, event(idKey(1), "u", user(1, "", 0), user(1, "", 1))},
			live:    lines{user(1, "a", 1)},
			refused: leftBehind,
		},
		{
			name:    "a filler that is another row's key",
			records: lines{a, insert(2, "", 1), event(idKey(1), "d", user(1, "", 0), "null")},
			live:    lines{user(1, "a", 1), user(2, "", 1)}, refused: cannotFind,
		},
		{
			name:    "a filler that is the row's own key",
			records: lines{a, insert(2, "", 1), event(idKey(2), "d", user(2, "", 0), "null"), idKey(2) + " => -"},
			live:    lines{user(1, "a", 1)},
		},
		{
			name:    "defaults in every column, once an update has shown the replica identity",
			records: lines{a, update(1, "a", 2), event(idKey(1), "d", user(1, "none", 5), "null")},
			live:    lines{user(1, "a", 2)}, refused: cannotFind,
		},
		{
			name: "a replica identity that is no longer full",
			records: lines{
				a,
				event(idKey(1), "u", user(1, "a", 1), user(1, "a", 2)),
				event(idKey(1), "d", user(1, "", 5), "null"),
			},
			live:    lines{user(1, "a", 2)},
			refused: cannotFind,
		},
		{
			name:    "a replica identity of the key's own index",
			records: lines{a, b, update(1, "a", 2), event(idKey(0), "d", user(0, "a", 0), "null"), idKey(0) + " => -"},
			live:    lines{user(2, "b", 1)},
		},
		{
			name:    "a tombstone alone",
			records: lines{a, idKey(1) + " => -"},
			live:    lines{user(1, "a", 1)},
			refused: cannotFind,
		},
		{
			name: "the record's key has a field that the value lacks",
			records: lines{
				event(idKey(1), "c", "null", `{"email":"a"}`),
				event(idKey(1), "u", "null", `{"email":"a","n":1}`),
			},
			live: lines{user(1, "a", 1)},
		},
		{
			name:    "flattened events",
			records: lines{flat(1, "a", 1, flatCreate), flat(1, "a", 2, flatUpdate), flat(1, "z", 2, flatUpdate)},
			live:    lines{`{"__deleted":false,"__op":"u","email":"a","id":1,"n":2}`}, refused: leftBehind,
		},
		{
			name: "a flattened delete", records: lines{flat(2, "a", 1, flatCreate), flat(2, "", 0, flatDeleted)},
			live: lines{`{"__deleted":false,"__op":"c","email":"a","id":2,"n":1}`}, refused: cannotFind,
		},
		{
			name:    "flattened events without an op",
			records: lines{flat(1, "a", 1, `"__deleted":false`)},
			refused: "add.fields",
		},
		{
			name: "a MongoDB update",
			records: lines{
				document(`1`, "c", `{"_id":1,"email":"a"}`, "null"),
				document(`1`, "u", `{"_id":1,"email":"a","n":1}`, "null"),
				document(`1`, "u", `{"_id":1,"email":"z"}`, "null"),
			},
			live: lines{`{"_id":1,"email":"a","n":1}`}, refused: leftBehind,
		},
		{
			name:    "a MongoDB patch",
			records: lines{document(`1`, "c", `{"_id":1,"email":"a"}`, "null"), patch(`1`, `{"n":1}`, "")},
			live:    lines{`{"_id":1,"email":"a"}`},
			refused: leftBehind,
		},
		{
			name:    "a MongoDB delete",
			records: lines{document(`1`, "c", `{"_id":1,"email":"a"}`, "null"), document(`1`, "d", "null", "null")},
			live:    lines{`{"_id":1,"email":"a"}`}, refused: cannotFind,
		},
	}
	for _, before := range []string{
		user(1, "", 0), user(1, "", 7), user(1, "none", 0), `{"id":1,"email":null,"n":7}`, `{"id":1}`, "null",
		`{"id":1,"email":0}`, `{"id":1,"email":"1970-01-01T00:00:00Z"}`, `{"id":1,"email":` + toast + `}`,
	} {
		scenarios = append(scenarios, scenario{
			name: "a delete with " + before, records: lines{a, event(idKey(1), "d", before, "null")},
			live: lines{user(1, "a", 1)}, refused: cannotFind,
		})
	}
	for i := range scenarios {
		scenarios[i].options = byEmail
	}
	play(t, scenarios)
}

func TestKeysThatNeedNoCheck(t *testing.T) {
	a, b := insert(1, "a", 1), insert(2, "b", 0)
	deleteB := event(idKey(2), "d", user(2, "b", 0), "null")
	play(t, []scenario{
		{
			name:    "whole old rows, also when they come twice or the insert is gone",
			options: byEmail,
			records: lines{
				a, b, deleteB, idKey(2) + " => -", deleteB, event(idKey(3), "u", user(3, "c", 1), user(3, "c", 2)),
				event(idKey(4), "d", user(4, "d", 1), "null"), event(idKey(1), "u", user(1, "a", 1), user(1, "z", 1)),
				event(idKey(5), "d", `{"id":5,"email":null,"n":1}`, "null"),
			},
			live: lines{
				user(3, "c", 2),
				user(1, "z", 1),
			},
			rejected: lines{"cannot be placed"},
		},
		{
			name: "a connector that always sends them", options: byEmail,
			records: lines{strings.Replace(deleteB, "postgresql", "mysql", 1), idKey(7) + " => -"},
		},
		{
			name: "compaction leaves lone tombstones", options: decode.Options{Key: lines{"email"}, Compacted: true},
			records: lines{a, idKey(2) + " => -"}, live: lines{user(1, "a", 1)},
		},
		{
			name: "the record's key", options: decode.Options{Key: lines{"id"}},
			records: lines{
				update(1, "z", 1),
				b,
				event(idKey(2), "d", user(2, "", 0), "null"),
				event(`3`, "u", "null", user(3, "c", 1)),
				event("\x00\x00\x00\x04", "u", "null", user(4, "d", 1)),
			},
			live: lines{user(1, "z", 1), user(3, "c", 1), user(4, "d", 1)},
		},
		{
			name:    "a part of the record's key",
			options: decode.Options{Key: lines{"id"}},
			records: lines{
				event(`{"id":1,"site":"x"}`, "u", "null", `{"id":1,"site":"x"}`),
			},
			live: lines{`{"id":1,"site":"x"}`},
		},
		{
			name: "a replay", options: decode.Options{Key: lines{"email"}, Replay: true},
			records: lines{update(1, "a", 1), event(idKey(2), "d", "null", "null")},
			live:    lines{user(1, "a", 1)}, rejected: lines{"cannot be placed"},
		},
	})
}

func TestSourceRowsAreComparedAsTheyAreStored(t *testing.T) {
	for name, o := range map[string]decode.Options{
		"hashed":        masking(map[string]string{"id": "hash", "email": "hash"}),
		"type override": {Columns: map[string]string{"id": "date"}},
		"first":         {Merge: decode.MergeFirst},
	} {
		o.Key = byEmail.Key
		m := newModel(t, o)
		deleted := event(idKey(2), "d", user(2, "", 0), "null")
		m.feed(records(insert(1, "a", 1), insert(2, "", 1), update(1, "a", 2), deleted))
		m.feed(records(update(1, "a", 3), update(3, "a", 1)))
		if m.refused == nil || m.refused.Offset != 5 || len(m.live) != 1 {
			t.Errorf("%s: %d rows, and stopped at %v, want one row and offset 5", name, len(m.live), m.refused)
		}
	}
}

func TestAFlattenedEventMayHaveItsOpInAHeader(t *testing.T) {
	m := newModel(t, byEmail)
	input := records(flat(1, "a", 1, `"__deleted":false`), flat(1, "z", 1, `"__deleted":false`))
	for i, op := range []string{"c", "u"} {
		input[i].Headers = []column.Header{{Key: "__op", Value: []byte(op)}}
	}
	m.feed(input)
	if m.refused == nil || m.refused.Offset != 1 || !strings.Contains(m.refused.Reason, leftBehind) {
		t.Errorf("stopped at %v, want the update", m.refused)
	}
}

// withSchemas returns the line of a Postgres event of row 1, as the JSON converter writes it by default.
func withSchemas(op, before, after string) string {
	const (
		key = `{"schema":{"type":"struct","fields":[{"type":"int32","optional":false,"field":"id"}]},"payload":%s}`
		row = `{"type":"struct","optional":true,"fields":[{"type":"int32","optional":false,"field":"id"},` +
			`{"type":"string","optional":false,"field":"email"},{"type":"int32","optional":false,"field":"n"}],`
		value = `{"schema":{"type":"struct","fields":[` + row + `"field":"before"},` + row + `"field":"after"},` +
			`{"type":"struct","fields":[{"type":"string","field":"connector"}],"field":"source"},` +
			`{"type":"string","field":"op"}]},` +
			`"payload":{"before":%s,"after":%s,"source":{"connector":"postgresql"},"op":%q}}`
	)
	return fmt.Sprintf(key+" => "+value, idKey(1), before, after, op)
}

func TestChangeEventsWithSchemasAreCheckedAlike(t *testing.T) {
	a, b := user(1, "a", 10), user(1, "a", 7)
	inserted := withSchemas("c", "null", a)
	key, _, _ := strings.Cut(inserted, " => ")
	play(t, []scenario{
		{
			name: "an update of the key", options: byEmail,
			records: lines{inserted, withSchemas("u", "null", b), withSchemas("u", "null", user(1, "z", 7))},
			live:    lines{b}, refused: leftBehind,
		},
		{
			name: "a delete with fillers", options: byEmail,
			records: lines{inserted, withSchemas("d", user(1, "", 0), "null")},
			live:    lines{a}, refused: cannotFind,
		},
		{
			name: "a whole delete and its tombstone", options: byEmail,
			records: lines{inserted, withSchemas("d", a, "null"), key + " => -"},
		},
		{
			name: "a sum", options: aggregating("sum"),
			records: lines{inserted, withSchemas("u", a, b), withSchemas("u", "null", b)},
			live:    lines{b}, refused: "counted this row already",
		},
	})
}
