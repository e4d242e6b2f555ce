package decode_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/frazil-io/frazil/internal/decode"
)

// ddlProducer has the events of one producer about a source table. An empty rename means that none is read.
type ddlProducer struct {
	name, table          string
	insert               func(id int) string
	drop, create, rename string
}

var ddlProducers = []ddlProducer{{
	name: "Maxwell", table: "kites",
	insert: func(id int) string { return maxwell(maxwellKey(id), "insert", fmt.Sprintf(`"data":{"id":%d}`, id)) },
	drop:   maxwell(null, "table-drop", `"sql":"…"`), create: maxwell(null, "table-create", `"sql":"…"`),
	rename: `{"type":"table-alter","database":"toys","table":"_kites_new","ts":1,"sql":"…",` +
		`"def":{"database":"toys","table":"kites"}}`,
}, {
	name: "Canal", table: "menu",
	insert: func(id int) string { return canal("INSERT", `"n":"int"`, fmt.Sprintf(`[{"id":"%d"}]`, id), "null") },
	drop:   canalControl("ERASE", "menu", true), create: canalControl("CREATE", "menu", true),
	rename: canalControl("RENAME", "menu", true),
}, {
	name: "DMS", table: "loans",
	insert: func(id int) string {
		return dms(fmt.Sprint(id), "primary-key", "insert", fmt.Sprintf(`{"id":%d}`, id), "")
	},
	drop: dmsControl("drop-table", "loans"), create: dmsControl("create-table", "loans"),
}}

func TestADroppedTableKeepsItsRowsUntilItIsCreatedAgain(t *testing.T) {
	const one, two = `{"id":1}`, `{"id":2}`
	for _, p := range ddlProducers {
		check := func(name string, warns bool, live lines, input ...string) {
			t.Run(p.name+", "+name, func(t *testing.T) {
				m := fed(t, decode.Options{}, input...)
				scenario{live: live}.check(t, m)
				if got := m.envelopeWarning(); strings.Contains(got, "was dropped") != warns || !warns && got != "" {
					t.Errorf("the warning is %q", got)
				}
			})
		}
		other := strings.NewReplacer(p.table, "other").Replace
		check("dropped", true, lines{one}, p.insert(1), p.drop)
		check("created again", false, lines{two}, p.insert(1), p.drop, p.create, p.insert(2), p.create)
		check("created if it does not exist", false, lines{one}, p.drop, p.insert(1), p.create)
		check("another table", false, lines{one}, p.insert(1), other(p.drop), other(p.create))
		if p.rename != "" {
			check("swapped for a copy", false, lines{one, two}, p.insert(1), p.drop, p.rename, p.create, p.insert(2))
		}
	}
	p := ddlProducers[1]
	temporary := strings.Replace(p.drop, "…", "DROP /*!40005 TEMPORARY */ TABLE IF EXISTS menu", 1)
	scenario{live: lines{one}}.check(t, fed(t, decode.Options{}, p.insert(1), temporary, p.create))
}

// A commit may come between the record and the clearing of the rows, and a crash after that.
func TestACreateIsStillATruncateUntilTheRowsAreCleared(t *testing.T) {
	p := ddlProducers[0]
	m := fed(t, decode.Options{}, p.insert(1), p.drop)
	for range 2 {
		result, err := m.decoder.Decode(t.Context(), m.state, records(p.create), nil)
		if err != nil || result.Truncate == nil {
			t.Fatalf("the record gave no truncate: %v", err)
		}
		m.state.Decoding = result.Truncate.Pending
	}
}

func TestAnOnlineSchemaChangeDoublesNoRows(t *testing.T) {
	for _, p := range ddlProducers {
		for _, pattern := range []string{"_%s_gho", "_%s_ghc", "_%s_20260101000000_del", "__%s_new", "_%s_old"} {
			shadow := fmt.Sprintf(pattern, p.table)
			of := strings.NewReplacer(p.table, shadow).Replace
			m := fed(t, decode.Options{}, of(p.insert(2)), p.insert(1), of(p.create), of(p.insert(1)), of(p.drop), p.insert(1))
			want := scenario{live: lines{`{"id":1}`}}
			if strings.HasSuffix(shadow, "_new") || strings.HasSuffix(shadow, "_old") {
				want.rejected = lines{"If it is your own table"}
			}
			want.check(t, m)
			if m.envelopeWarning() != "" {
				t.Errorf("%s: %s gives the warning %q", p.name, shadow, m.envelopeWarning())
			}
			// In a topic of its own, a table of such a name is what the user has asked for.
			scenario{live: lines{`{"id":1}`}}.check(t, fed(t, decode.Options{Topic: "db." + shadow}, of(p.insert(1))))
		}
	}
}

func TestATableThatMayHaveBeenRenamedGivesAWarning(t *testing.T) {
	for _, p := range ddlProducers {
		m := fed(t, decode.Options{}, p.insert(1), strings.ReplaceAll(p.insert(1), p.table, "other"))
		if !strings.Contains(m.envelopeWarning(), "renamed") {
			t.Errorf("%s: the warning is %q", p.name, m.envelopeWarning())
		}
		m.feed(records(p.insert(2)))
		if m.envelopeWarning() != "" {
			t.Errorf("%s: once the first table has sent more, the warning is %q", p.name, m.envelopeWarning())
		}
	}
}
