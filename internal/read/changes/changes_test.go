package changes_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/read/changes"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/tabletest"
)

// row is what the tests' records hold. N is a number until a test makes it text.
type row struct {
	N   any    `json:"n"`
	Pad string `json:"pad"`
}

func record(key string, r row) tabletest.Record {
	value, _ := json.Marshal(r)
	return tabletest.Record{Key: key, Value: string(value)}
}

// mirror applies a stream to a map, and checks each change against what that held.
type mirror struct {
	t       *testing.T
	stream  changes.Func
	request changes.Request
	rows    map[string]row
	changes int
}

func newMirror(t *testing.T, stream changes.Func, r changes.Request) *mirror {
	r.Table, r.Follow = tabletest.Name, new(false)
	return &mirror{t: t, stream: stream, request: r, rows: map[string]row{}}
}

func (m *mirror) catchUp() map[string]row {
	m.t.Helper()
	require.NoError(m.t, m.stream(m.t.Context(), m.request, func(b changes.Batch) error {
		return b.WriteLines(m.apply)
	}))
	return m.rows
}

func (m *mirror) apply(lines []byte) error {
	for line := range bytes.Lines(lines) {
		var c struct {
			Position    changes.Position
			Change, Key string
			Row         row
			Before      *row
		}
		require.NoError(m.t, json.Unmarshal(line, &c))
		if c.Position != "" {
			m.request.From = c.Position
			continue
		}
		m.changes++
		old, had := m.rows[c.Key]
		require.Equal(m.t, c.Change != "insert", had, "%.200s", line)
		require.Equal(m.t, had && m.request.Before, c.Before != nil, "%.200s", line)
		if c.Before != nil {
			require.Equal(m.t, fmt.Sprint(old), fmt.Sprint(*c.Before))
		}
		m.rows[c.Key] = c.Row
		if c.Change == "delete" {
			delete(m.rows, c.Key)
		}
	}
	return nil
}

func leastShares() memory.Serving { return memory.Divide(memory.MinLimit, "").Serving }

// exhaust takes all of a lender of the least size, and returns a function that gives it back.
func exhaust(t *testing.T, lender *memory.Lender) (release func()) {
	var loans []*memory.Loan
	for _, sixteenths := range []int64{12, 1, 1, 1, 1} {
		loan := lender.Loan()
		require.NoError(t, loan.Use(lender.Size()/16*sixteenths))
		loans = append(loans, loan)
	}
	return func() {
		for _, loan := range loans {
			loan.Release()
		}
	}
}

func TestStreamsFollowTheModelWithAnyMemory(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	source, model := tabletest.New(t, decode.Options{}), map[string]row{}
	starved := leastShares()
	defer exhaust(t, starved.Streams)()

	filters := map[string]func(n float64) bool{
		"":                            func(float64) bool { return true },
		"n < 50 AND n not in (1, 20)": func(n float64) bool { return n < 50 && n != 1 && n != 20 },
	}
	var mirrors []*mirror
	for _, shares := range []memory.Serving{{}, leastShares(), starved} {
		for filter := range filters {
			for _, before := range []bool{false, true} {
				mirrors = append(mirrors, newMirror(t, changes.Over(source, shares),
					changes.Request{Filter: filter, Before: before}))
			}
		}
	}
	for step := range 16 {
		var records []tabletest.Record
		for range 1 + random.IntN(1<<(step%11)) {
			key := fmt.Sprint("k", random.IntN(400))
			if len(model) > 0 && random.IntN(5) == 0 {
				delete(model, key)
				records = append(records, tabletest.Record{Key: key})
				continue
			}
			model[key] = row{float64(random.IntN(100)), strings.Repeat("x", random.IntN(1<<random.IntN(11)))}
			records = append(records, record(key, model[key]))
		}
		source.Commit(records...)
		if step%5 == 4 {
			source.Maintain()
		}
		for _, m := range mirrors {
			if random.IntN(3) == 0 && step < 15 { // it will have several commits to pass
				continue
			}
			want := maps.Clone(model)
			maps.DeleteFunc(want, func(_ string, r row) bool { return !filters[m.request.Filter](r.N.(float64)) })
			require.Equal(t, want, m.catchUp(), "step %d of %+v", step, m.request)
			if random.IntN(8) == 0 { // it starts again from the first snapshot
				m.rows, m.request.From = map[string]row{}, ""
			}
		}
	}
}

func TestAColumnThatBecomesTextUpdatesEveryRow(t *testing.T) {
	const rows = 9000 // more than are paired at once
	source := tabletest.New(t, decode.Options{})
	var records []tabletest.Record
	for n := range rows {
		records = append(records, record(fmt.Sprint("k", n), row{N: n}))
	}
	source.Commit(records...)
	stream := changes.Over(source, leastShares())
	all := newMirror(t, stream, changes.Request{Before: true})
	low := newMirror(t, stream, changes.Request{Filter: "n < 10"})
	require.Len(t, all.catchUp(), rows)
	require.Len(t, low.catchUp(), 10)

	source.Commit(record("new", row{N: "x"}))
	require.Equal(t, "8999", all.catchUp()["k8999"].N)
	require.Equal(t, 2*rows+1, all.changes)
	require.Equal(t, map[string]row{"k0": {N: "0"}, "k1": {N: "1"}}, low.catchUp())
}

func TestAStreamThatRunsShortOfMemoryWithinAChunkGoesOnInWindows(t *testing.T) {
	source, model := tabletest.New(t, decode.Options{}), map[string]row{}
	for n := range 12_000 { // the last batch of the chunk has the largest rows
		key := fmt.Sprint("k", n)
		model[key] = row{float64(n), strings.Repeat("x", n/11_000*3500)}
		source.Append(record(key, model[key]))
	}
	source.Commit()
	shares := memory.Divide(2<<30, "").Serving
	var others []*memory.Loan
	m, largest, batches := newMirror(t, nil, changes.Request{}), 0, 0
	err := changes.Over(source, shares)(t.Context(), m.request, func(b changes.Batch) error {
		largest, batches = max(largest, b.Len()), batches+1
		for loan := shares.Streams.Loan(); loan.Use(64<<10) == nil; loan = shares.Streams.Loan() {
			others = append(others, loan)
		}
		return b.WriteLines(m.apply)
	})
	require.NoError(t, err)
	require.Greater(t, largest, 1000)
	require.Greater(t, batches, 100)
	require.NotEmpty(t, others)
	require.Equal(t, model, m.rows)
}

func TestAnAppendTableOnlyInserts(t *testing.T) {
	source := tabletest.New(t, decode.Options{Mode: schema.Append})
	source.Commit(record("same", row{N: 1}))
	m := newMirror(t, changes.Over(source, leastShares()), changes.Request{From: "now"})
	require.Empty(t, m.catchUp())
	source.Commit(record("same", row{N: 2}), record("same", row{N: 3}))
	var text []byte
	m.request.Columns = []string{"N"}
	require.NoError(t, m.stream(t.Context(), m.request, func(b changes.Batch) error {
		return b.WriteLines(func(piece []byte) error {
			text = append(text, piece...)
			return nil
		})
	}))
	require.Contains(t, string(text), `{"change":"insert","key":"same","seq":2,"row":{"n":2}}
{"change":"insert","key":"same","seq":3,"row":{"n":3}}
{"position":"`)
}

func TestFilters(t *testing.T) {
	source := tabletest.New(t, decode.Options{})
	source.Commit(record("a", row{1, "it's"}), record("b", row{2, "x and y"}), record("c", row{10, ""}),
		record("d", row{}))
	for filter, want := range map[string]string{
		"n = 2": "b", "n==2": "b", "n != 2": "ac", "n <> 2": "ac",
		"n < 2": "a", "n <= 2": "ab", "n > 2": "c", "n>=2": "bc",
		"n IN (10, 1)": "ac", "n not  in (10,1)": "b", "n is null": "d", `"N" IS NOT NULL`: "abc",
		"pad = 'it''s'": "a", "pad = 'x and y' and n > 0": "b", "pad = ''": "cd",
		"_kafka_key >= c": "cd", "n > 1 AND n < 2": "",
	} {
		got := ""
		rows := newMirror(t, changes.Over(source, memory.Serving{}), changes.Request{Filter: filter}).catchUp()
		for _, key := range []string{"a", "b", "c", "d"} {
			if _, passed := rows[key]; passed {
				got += key
			}
		}
		require.Equal(t, want, got, filter)
	}
}

func TestMistakesAndLostPositions(t *testing.T) {
	source := tabletest.New(t, decode.Options{})
	source.Commit(record("a", row{N: 1}))
	run := func(r changes.Request) error {
		r.Follow = new(false)
		return changes.Over(source, memory.Serving{})(t.Context(), r, func(changes.Batch) error {
			return errors.New("it began")
		})
	}
	for says, r := range map[string]changes.Request{
		"makes no sense":     {Filter: "n = 1 or n = 2"},
		"write n is null":    {Filter: "n = NULL"},
		"cannot hold":        {Filter: "n > x"},
		"no column":          {Filter: "missing is null"},
		"at most 16384":      {Filter: "n in (" + strings.Repeat("1,", 9000) + "1)"},
		"Did you mean pad?":  {Columns: []string{"pat"}},
		`from is "tomorrow"`: {From: "tomorrow"},
		`from is "0"`:        {From: "0"},
	} {
		r.Table = tabletest.Name
		err := run(r)
		require.Equal(t, failure.Invalid, failure.KindOf(err), says)
		require.ErrorContains(t, err, says)
	}
	for _, from := range []changes.Position{"999", "1-another"} {
		err := run(changes.Request{Table: tabletest.Name, From: from})
		require.ErrorIs(t, err, table.ErrNoSnapshot)
		require.ErrorContains(t, err, "Start again without a position")
	}
	require.ErrorIs(t, run(changes.Request{Table: "other"}), table.ErrNoTable)
}

func TestAnIdleStreamRepeatsItsPosition(t *testing.T) {
	tabletest.WithFakeClock(t, func(t *testing.T) {
		source := tabletest.New(t, decode.Options{})
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		positions := map[changes.Position]int{}
		err := changes.Over(source, memory.Serving{})(ctx, changes.Request{Table: tabletest.Name},
			func(b changes.Batch) error {
				positions[b.Position]++
				return nil
			})
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Len(t, positions, 1)
		for _, times := range positions {
			require.Equal(t, 3, times)
		}
	})
}

func TestLargeRowsWaitForMemoryAndTakeItFromAStalledClient(t *testing.T) {
	tabletest.WithFakeClock(t, func(t *testing.T) {
		source, shares := tabletest.New(t, decode.Options{}), leastShares()
		large := row{1.0, strings.Repeat("x", 2<<20)}
		source.Commit(record("a", row{N: 0.0}))
		stream := changes.Over(source, shares)
		follower := newMirror(t, stream, changes.Request{})
		follower.catchUp()
		source.Commit(record("a", large))

		disconnected, ended := make(chan struct{}), make(chan error)
		go func() {
			r := changes.Request{Table: tabletest.Name, Disconnect: func() { close(disconnected) }}
			ended <- stream(t.Context(), r, func(changes.Batch) error {
				<-disconnected
				return errors.New("disconnected")
			})
		}()
		synctest.Wait()

		// A stream that has sent nothing is refused.
		start := time.Now()
		err := stream(t.Context(), changes.Request{Table: tabletest.Name}, func(changes.Batch) error {
			return errors.New("it began")
		})
		require.ErrorIs(t, err, memory.ErrExhausted)
		require.Equal(t, memory.WaitTime, time.Since(start))

		// One that has begun waits.
		live := newMirror(t, stream, changes.Request{From: "now"})
		live.rows["a"], live.request.Follow = large, nil
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go func() {
			time.Sleep(time.Second)
			source.Commit(record("b", large))
		}()
		err = stream(ctx, live.request, func(b changes.Batch) error {
			if b.Len() > 0 {
				cancel()
			}
			return b.WriteLines(live.apply)
		})
		require.ErrorIs(t, err, context.Canceled)
		require.Equal(t, large, live.rows["b"])
		require.Equal(t, memory.HoldTime, time.Since(start))
		require.ErrorContains(t, <-ended, "disconnected")

		require.Equal(t, map[string]row{"a": large, "b": large}, follower.catchUp())
		exhaust(t, shares.Streams) // which finds that every byte came back
	})
}

func TestStreamsQueueForTurnsButNotBehindStalledClients(t *testing.T) {
	tabletest.WithFakeClock(t, func(t *testing.T) {
		const rows = 135_000 // more than a turn
		source := tabletest.New(t, decode.Options{})
		for _, step := range []int{1, 1000} {
			var records []tabletest.Record
			for n := 0; n < rows; n += step {
				records = append(records, tabletest.Record{Key: fmt.Sprint(n), Value: `{"n": 1}`})
			}
			source.Commit(records...)
		}
		stream := changes.Over(source, memory.Divide(1<<30, "").Serving) // which has room for two turns
		readAll := func(pause time.Duration) (batches int) {
			var (
				lastSeq int64
				sent    int
			)
			r := changes.Request{Table: tabletest.Name, Follow: new(false)}
			r.Disconnect = func() { t.Error("a slow client was disconnected") }
			assert.NoError(t, stream(t.Context(), r, func(b changes.Batch) error {
				time.Sleep(pause)
				for _, seq := range b.Columns[2].(*array.Int64).Int64Values() {
					if seq <= lastSeq {
						return fmt.Errorf("row %d came after row %d", seq, lastSeq)
					}
					lastSeq = seq
				}
				batches, sent = batches+1, sent+b.Len()
				return nil
			}))
			assert.Equal(t, rows, sent)
			return batches
		}
		alone := readAll(0)

		var clients sync.WaitGroup
		for range 3 {
			clients.Go(func() { assert.Equal(t, alone, readAll(time.Millisecond)) })
		}
		clients.Wait()

		for range 2 {
			clients.Go(func() { readAll(2 * memory.HoldTime) })
		}
		time.Sleep(memory.HoldTime)
		start := time.Now()
		readAll(0)
		require.Equal(t, 2*time.Second, time.Since(start))
		clients.Wait()
	})
}

// In a wide table, a column that few rows have is read as a sparse one.
func TestAFilterOnASparseColumn(t *testing.T) {
	source := tabletest.New(t, decode.Options{})
	var records []tabletest.Record
	for i := range 300 {
		value := fmt.Sprintf(`{"f%d":1}`, i%150)
		if i%100 == 50 {
			value = fmt.Sprintf(`{"n":%d}`, i)
		}
		records = append(records, tabletest.Record{Key: fmt.Sprint(i), Value: value})
	}
	source.Commit(records...)
	stream := changes.Over(source, leastShares())
	require.Len(t, newMirror(t, stream, changes.Request{Filter: "n IS NULL"}).catchUp(), 297)
	require.Equal(t, map[string]row{"50": {N: 50.0}}, newMirror(t, stream, changes.Request{Filter: "n < 100"}).catchUp())
}

// Flight and the cluster send a batch's columns as they are, so each must have the type that its field says.
func TestSparseColumnsAreSentAsPlainOnesWithinTheStreamsMemory(t *testing.T) {
	const rows = 6000
	source, shares := tabletest.New(t, decode.Options{}), leastShares()
	records := make([]tabletest.Record, rows)
	for i := range records {
		records[i] = tabletest.Record{Key: fmt.Sprint(i), Value: fmt.Sprintf(`{"f%d":1}`, i%300)}
	}
	source.Commit(records...)

	values := 0
	request := changes.Request{Table: tabletest.Name, Follow: new(false)}
	require.NoError(t, changes.Over(source, shares)(t.Context(), request, func(b changes.Batch) error {
		var bytes int64
		for place, c := range b.Columns {
			require.Equal(t, b.Fields[place].Type.Arrow(), c.DataType())
			bytes += int64(c.Data().SizeInBytes())
			if strings.HasPrefix(b.Fields[place].Name, "f") {
				values += c.Len() - c.NullN()
			}
		}
		require.Less(t, bytes, shares.Streams.Size()/4)
		return nil
	}))
	require.Equal(t, rows, values)
}
