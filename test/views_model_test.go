//go:build cgo

package test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/frazil-io/frazil/internal/demo/reader"
	"github.com/frazil-io/frazil/internal/serve/api"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/view/refresh"
)

var (
	viewSeeds     = flag.Uint64("view-seeds", 1, "how many seeds each test of random views takes")
	firstViewSeed = flag.Uint64("view-seed", 0, "the first of those seeds")
	extraViewRows = flag.Int("view-extra-rows", 0, "how many more rows one of their tables starts with: above 25,000, a group is too large for an index")
)

const (
	viewModelKeys, viewModelGroups = 16, 5
	// appendTopic has plain JSON with no keys. The other topics have change events.
	appendTopic = "events"
)

// viewModel writes random changes, and compares random views with their queries.
type viewModel struct {
	queryMaker
	t      *testing.T
	broker *broker
	// hasLostSnapshots is set once a table has been rebuilt or has moved, which may end its earlier snapshots.
	hasLostSnapshots bool
	// comparedEarlier counts the comparisons of snapshots that were no longer current.
	comparedEarlier int
}

// eachViewSeed runs a test with each seed. Tests that give different streams get different queries.
func eachViewSeed(t *testing.T, stream uint64, test func(t *testing.T, random *rand.Rand)) {
	for seed := *firstViewSeed; seed < *firstViewSeed+*viewSeeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			test(t, rand.New(rand.NewPCG(seed, stream)))
		})
	}
}

// newViewModel makes the topics, each with a first record that gives every column its type, and the queries of some views.
func newViewModel(t *testing.T, b *broker, random *rand.Rand, views int) *viewModel {
	m := &viewModel{queryMaker: queryMaker{random: random}, t: t, broker: b}
	const first = `{"id": 0, "k": 0, "s": "x", "n": 1, "tags": [1]}`
	for _, name := range []string{"t0", "t1", "t2"} {
		b.topic(name, 1, nil)
		b.produce(postgresEvent(name, 0, "c", "null", first))
		m.tables = append(m.tables, relation{name: name, rows: viewModelKeys})
	}
	b.topic(appendTopic, 1, nil)
	b.produce(record(appendTopic, "", first))
	m.tables = append(m.tables, relation{name: appendTopic, rows: 3 * viewModelKeys})
	m.tables[0].rows += *extraViewRows
	var extra []*kgo.Record
	for id := viewModelKeys; id < m.tables[0].rows; id++ {
		extra = append(extra, postgresEvent("t0", id, "c", "null", m.row(id)))
	}
	b.produce(extra...)
	firstShape := random.IntN(len(m.shapes()))
	for i := range views {
		m.addView(firstShape + i)
	}
	t.Cleanup(func() {
		for _, v := range m.views {
			if t.Failed() {
				t.Logf("%s is %s", v.name, v.sql)
			}
		}
	})
	m.write(40)
	return m
}

// config defines the first half of the views, and create the others.
func (m *viewModel) config() string {
	text := "sql_threads: 1\nviews:\n"
	for _, v := range m.views[:len(m.views)/2] {
		text += fmt.Sprintf("  %s: {sql: %q}\n", v.name, v.sql)
	}
	return text
}

func (m *viewModel) create(g *gateway) {
	for _, v := range m.views[len(m.views)/2:] {
		g.sql(fmt.Sprintf("create materialized view %s as %s", v.name, v.sql))
	}
}

func (m *viewModel) row(id int) string {
	orNull := func(value any) any {
		if m.random.IntN(6) == 0 {
			return "null"
		}
		return value
	}
	return fmt.Sprintf(`{"id": %d, "k": %v, "s": %v, "n": %v, "tags": %v}`, id, orNull(m.random.IntN(viewModelGroups)),
		orNull(m.pick(`"x"`, `"y"`, `"X"`)), orNull(m.random.IntN(12)-2), orNull(m.pick("[]", "[1]", "[2, 2]", "[0, null, 3]")))
}

// write produces some changes, to one table or to any, and returns once Kafka has acked them.
func (m *viewModel) write(count int) {
	var records []*kgo.Record
	topic, isSpread := m.table().name, count > 10 || m.random.IntN(2) == 0
	for range count {
		if isSpread {
			topic = m.table().name
		}
		id := m.random.IntN(viewModelKeys)
		row := m.row(id)
		switch kind := m.random.IntN(60); {
		case topic == appendTopic:
			records = append(records, record(topic, "", row))
		case kind == 0:
			truncate := postgresEvent(topic, id, "t", "null", "null")
			truncate.Key = nil
			records = append(records, truncate)
		case kind < 14:
			records = append(records, postgresEvent(topic, id, "d", fmt.Sprintf(`{"id": %d}`, id), "null"))
		default:
			records = append(records, postgresEvent(topic, id, "u", "null", row))
		}
	}
	m.broker.produce(records...)
}

// interrupt writes changes, and does something while the views are being brought up to date.
func (m *viewModel) interrupt(via *gateway, do func()) {
	m.write(12)
	var reads sync.WaitGroup
	defer reads.Wait()
	for _, v := range m.views {
		reads.Go(func() {
			if response, err := http.Get(via.url + "/v1/namespaces/live/tables/" + v.name); err == nil {
				_ = response.Body.Close()
			}
		})
	}
	time.Sleep(time.Duration(m.random.IntN(60)) * time.Millisecond)
	do()
}

var viewName = regexp.MustCompile(`\bv[0-9]+\b`)

// plainQuery returns a view's query with no view in it, over some snapshots of the tables or else the current ones.
func (m *viewModel) plainQuery(v relation, snapshots map[string]string) string {
	var with []string
	for _, t := range m.tables {
		if id, ok := snapshots[t.name]; ok {
			with = append(with, fmt.Sprintf("%s as (select id, k, s, n, tags from live.%[1]s at (version => %s))", t.name, id))
		}
	}
	sql := v.sql
	for viewName.MatchString(sql) {
		sql = viewName.ReplaceAllStringFunc(sql, func(name string) string {
			return "(" + m.views[slices.IndexFunc(m.views, func(v relation) bool { return v.name == name })].sql + ")"
		})
	}
	return fmt.Sprintf("with %s select id, k, s, n from result", strings.Join(append(with, "result as ("+sql+")"), ", "))
}

// sortedRows returns the rows of a query, or else why there are none that can be compared.
func (g *gateway) sortedRows(sql string) (rows []string, refusal string) {
	code, body := g.trySQL(sql)
	var answer struct {
		Rows []json.RawMessage
		api.Ending
	}
	if code != http.StatusOK || json.Unmarshal([]byte(body), &answer) != nil || answer.Error != "" {
		return nil, body
	}
	if answer.Stale != nil && !strings.Contains(sql, "(version =>") {
		return nil, body
	}
	for _, row := range answer.Rows {
		rows = append(rows, string(row))
	}
	slices.Sort(rows)
	return rows, ""
}

// inputsOf returns the snapshots that a view's snapshot names. The empty one from before its first fill names none.
func (m *viewModel) inputsOf(s *table.Snapshot) (inputs map[string]string) {
	require.NoError(m.t, json.Unmarshal([]byte(s.Summary.Properties["frazil.inputs"]), &inputs), s)
	return inputs
}

// compare requires a snapshot of a view to be its query over the snapshots that it names. It returns the rows, or else
// why one of the snapshots cannot be read.
func (m *viewModel) compare(g *gateway, v relation, s *table.Snapshot) (rows []string, refusal string) {
	inputs := m.inputsOf(s)
	want, refusal := g.sortedRows(m.plainQuery(v, inputs))
	if refusal == "" {
		rows, refusal = g.sortedRows(fmt.Sprintf("select id, k, s, n from %s at (version => %d)", v.name, s.SnapshotID))
	}
	if refusal == "" {
		require.Equal(m.t, want, rows, "%s at %d is not its query over %v", v.name, s.SnapshotID, inputs)
	}
	return rows, refusal
}

// tryCheck reads a view before anything else, so that only its own wait can have brought it the last records.
// It returns why it could not, or "". A stale view must be exact too.
func (m *viewModel) tryCheck(g *gateway, v relation, isScanned bool) (refusal string) {
	loaded, err := g.catalog().LoadTable(m.t.Context(), []string{"live", v.name})
	if err != nil {
		return err.Error()
	}
	if stale(loaded) && len(m.inputsOf(loaded.CurrentSnapshot())) == 0 {
		return fmt.Sprint(loaded.Properties())
	}
	rows, refusal := m.compare(g, v, loaded.CurrentSnapshot())
	if refusal != "" || stale(loaded) {
		return fmt.Sprint(refusal, loaded.Properties())
	}
	want, refusal := g.sortedRows(m.plainQuery(v, nil))
	if refusal != "" {
		return refusal
	}
	require.Equal(m.t, want, rows, "%s lacks a record that Kafka has acked", v.name)
	if isScanned {
		scanned, err := reader.Rows(m.t.Context(), loaded)
		if err != nil {
			return err.Error()
		}
		require.Equal(m.t, want, asSorted(scanned), "%s, as an engine reads it", v.name)
	}
	m.checkEarlier(g, v, loaded)
	return ""
}

// asSorted returns rows as sortedRows does.
func asSorted(scanned []reader.Row) (rows []string) {
	for _, row := range scanned {
		text, _ := json.Marshal([]any{row["id"], row["k"], row["s"], row["n"]}) // it was JSON before
		rows = append(rows, string(text))
	}
	slices.Sort(rows)
	return rows
}

// checkEarlier compares the snapshot before the current one, which no check may have seen.
func (m *viewModel) checkEarlier(g *gateway, v relation, loaded *table.Table) {
	snapshots := loaded.Metadata().Snapshots()
	if len(snapshots) < 2 || len(m.inputsOf(&snapshots[len(snapshots)-2])) == 0 {
		return
	}
	if _, refusal := m.compare(g, v, &snapshots[len(snapshots)-2]); refusal == "" {
		m.comparedEarlier++
	} else {
		require.True(m.t, m.hasLostSnapshots, refusal)
	}
}

// check compares some views. Only while tables move or are rebuilt may a read need another try.
func (m *viewModel) check(g *gateway, count int) {
	for i, place := range m.random.Perm(len(m.views))[:count] {
		v, deadline := m.views[place], time.Now().Add(patience)
		for refusal := m.tryCheck(g, v, i == 0); refusal != ""; refusal = m.tryCheck(g, v, i == 0) {
			require.True(m.t, m.hasLostSnapshots && time.Now().Before(deadline), "%s: %s", v.name, refusal)
			time.Sleep(50 * time.Millisecond)
		}
		if upkeep := g.status(v.name).View; upkeep != nil {
			require.NotEqual(m.t, refresh.ErrOutOfStep.Error(), upkeep.LastFullRun, "a full run has hidden a mistake in %s", v.name)
		}
	}
}

// churn writes a few changes at a time, and checks a few views after each.
func (m *viewModel) churn(rounds int, via ...*gateway) {
	for range rounds {
		m.write(1 + m.random.IntN(8))
		m.check(via[m.random.IntN(len(via))], 3)
	}
}

// finish checks every view, and that the test has not compared full runs alone.
func (m *viewModel) finish(g *gateway) {
	m.check(g, len(m.views))
	methods, partialRuns := map[status.Method]int{}, int64(0)
	for _, v := range m.views {
		upkeep := g.status(v.name).View
		methods[upkeep.Method]++
		partialRuns += upkeep.Refreshes - upkeep.FullRuns
	}
	m.t.Logf("methods: %v, partial runs since the last start: %d, earlier snapshots: %d", methods, partialRuns, m.comparedEarlier)
	require.Positive(m.t, m.comparedEarlier)
	require.Positive(m.t, partialRuns)
}

func TestRandomViewsThroughCrashes(t *testing.T) {
	t.Parallel()
	eachViewSeed(t, 0, func(t *testing.T, random *rand.Rand) {
		m := newViewModel(t, newBroker(t), random, 11)
		g := newGateway(t, m.broker, m.config())
		m.create(g)
		m.churn(5, g)
		for _, stop := range []func(){g.kill, g.stop, g.kill} {
			m.interrupt(g, stop)
			m.write(3)
			g.start()
			m.churn(4, g)
		}
		m.hasLostSnapshots = true
		m.interrupt(g, func() { g.mustRun("rebuild", m.table().name) })
		m.churn(3, g)
		m.finish(g)
	})
}

func TestRandomViewsThroughFailovers(t *testing.T) {
	t.Parallel()
	eachViewSeed(t, 1, func(t *testing.T, random *rand.Rand) {
		c := newCluster(t, 0)
		m := newViewModel(t, c.broker, random, 6)
		m.hasLostSnapshots = true
		config := "roll_every: 1s\n" + m.config()
		one, other := c.add(config), c.add(config)
		hasAny := func(tables int) bool { return tables > 0 }
		c.awaitShares(one, 2, hasAny)
		m.create(other)
		m.churn(4, one, other)

		m.interrupt(one, one.kill)
		m.churn(3, other)
		one.start()
		m.churn(2, one, other) // while tables move to it
		c.awaitShares(one, 2, hasAny)
		m.churn(2, one, other)

		m.interrupt(one, other.stop)
		m.churn(3, one)
		m.finish(one)
	})
}
