package api

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/read/changes"
	"github.com/frazil-io/frazil/internal/read/lookup"
	"github.com/frazil-io/frazil/internal/system/memory"
)

// Queries, lookups and streams are counted once: by the node that the client asked, or by the table's owner
// if an HTTP request was passed on to that. No label holds anything that a client chose, such as a table's
// name, so the number of series is fixed.

// outcome is how a read ended.
type outcome uint8

const (
	succeeded outcome = iota
	canceled
	invalid
	denied
	noMemory
	unavailable
	failed
)

var outcomeLabels = [...]string{
	succeeded: "ok", canceled: "canceled", invalid: "invalid", denied: "denied", noMemory: "no_memory",
	unavailable: "unavailable", failed: "error",
}

func outcomeOf(err error) outcome {
	if err == nil {
		return succeeded
	}
	var sqlState string
	if ofQuery, ok := errors.AsType[*query.Error](err); ok {
		sqlState = ofQuery.Code
	}
	switch kind := failure.KindOf(err); {
	case sqlState == query.Canceled || errors.Is(err, context.Canceled):
		return canceled
	case sqlState == query.NoMemory || errors.Is(err, memory.ErrExhausted):
		return noMemory
	case kind == failure.Unauthenticated || kind == failure.Forbidden:
		return denied
	case kind == failure.Unavailable:
		return unavailable
	case kind == failure.Internal:
		return failed
	default:
		return invalid
	}
}

// readFamily is the metrics that queries, lookups and streams each have.
type readFamily struct {
	ended   *prometheus.CounterVec
	running *prometheus.GaugeVec
	seconds *prometheus.HistogramVec
}

func newReadFamily(in prometheus.Registerer, name, plural string, latency prometheus.HistogramOpts) readFamily {
	f := readFamily{
		ended: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "frazil_" + name + "_total", Help: plural + " that have ended, by their outcome.",
		}, []string{"protocol", "outcome"}),
		running: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "frazil_" + name + "_in_progress", Help: plural + " that have begun and not ended.",
		}, []string{"protocol"}),
		seconds: prometheus.NewHistogramVec(latency, []string{"protocol"}),
	}
	in.MustRegister(f.ended, f.running, f.seconds)
	return f
}

// readSeries is a family's series for one protocol. They are found once, so that a read looks up no labels.
type readSeries struct {
	ended   [len(outcomeLabels)]prometheus.Counter
	running prometheus.Gauge
	seconds prometheus.Observer
}

func (f readFamily) of(protocol string) *readSeries {
	s := &readSeries{running: f.running.WithLabelValues(protocol), seconds: f.seconds.WithLabelValues(protocol)}
	for i, label := range outcomeLabels {
		s.ended[i] = f.ended.WithLabelValues(protocol, label)
	}
	return s
}

// clockStart lets a duration be measured with the monotonic clock alone, which is half the cost of time.Now.
var clockStart = time.Now()

func (s *readSeries) begin() (began time.Duration) {
	s.running.Inc()
	return time.Since(clockStart)
}

func (s *readSeries) observe(began time.Duration) {
	s.seconds.Observe((time.Since(clockStart) - began).Seconds())
}

func (s *readSeries) end(err error) {
	s.running.Dec()
	s.ended[outcomeOf(err)].Inc()
}

// ReadMetrics counts and times queries, lookups and change streams.
type ReadMetrics struct {
	registry                  prometheus.Registerer
	lookups, streams          readFamily
	httpQueries, psqlQueries  *readSeries
	lookupKeys, streamChanges *prometheus.CounterVec
	streamSends               *prometheus.HistogramVec
}

func newReadMetrics(in prometheus.Registerer) *ReadMetrics {
	slow := []float64{0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 60, 300}
	queries := newReadFamily(in, "sql_queries", "SQL queries", prometheus.HistogramOpts{
		Name: "frazil_sql_query_seconds", Help: "How long a query took, from its arrival to its last row.", Buckets: slow,
	})
	m := &ReadMetrics{
		registry: in, httpQueries: queries.of("http"), psqlQueries: queries.of("postgres"),
		lookups: newReadFamily(in, "lookups", "Lookups", prometheus.HistogramOpts{
			Name: "frazil_lookup_seconds", Help: "How long a lookup took to find its rows.",
			Buckets: []float64{10e-6, 25e-6, 100e-6, 250e-6, 0.001, 0.005, 0.025, 0.1, 1, 10},
		}),
		streams: newReadFamily(in, "streams", "Change streams", prometheus.HistogramOpts{
			Name: "frazil_stream_start_seconds", Help: "How long a change stream took to have its first batch.",
			Buckets: slow,
		}),
		lookupKeys: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "frazil_lookup_keys_total", Help: "Keys and prefixes that lookups have answered.",
		}, []string{"protocol"}),
		streamChanges: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "frazil_stream_changes_total", Help: "Changes that streams have sent.",
		}, []string{"protocol"}),
		streamSends: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "frazil_stream_send_seconds", Help: "How long a client took to accept a batch of changes.",
			Buckets: slow,
		}, []string{"protocol"}),
	}
	in.MustRegister(m.lookupKeys, m.streamChanges, m.streamSends)
	return m
}

// Lookups returns find, counted under the protocol.
func (m *ReadMetrics) Lookups(protocol string, find lookup.Func) lookup.Func {
	series, keys := m.lookups.of(protocol), m.lookupKeys.WithLabelValues(protocol)
	return func(ctx context.Context, r lookup.Request) (lookup.Answer, error) {
		began := series.begin()
		answer, err := find(ctx, r)
		series.observe(began)
		series.end(err)
		keys.Add(float64(len(answer.Matches)))
		return answer, err
	}
}

// Streams returns stream, counted under the protocol.
func (m *ReadMetrics) Streams(protocol string, stream changes.Func) changes.Func {
	series := m.streams.of(protocol)
	sent, sendSeconds := m.streamChanges.WithLabelValues(protocol), m.streamSends.WithLabelValues(protocol)
	return func(ctx context.Context, r changes.Request, send func(changes.Batch) error) error {
		began, isFirst := series.begin(), true
		var sendErr error
		err := stream(ctx, r, func(b changes.Batch) error {
			if isFirst {
				series.observe(began)
				isFirst = false
			}
			sending := time.Now()
			sendErr = send(b)
			if sendErr == nil && b.Len() > 0 {
				sendSeconds.Observe(time.Since(sending).Seconds())
				sent.Add(float64(b.Len()))
			}
			return sendErr
		})
		switch {
		case ctx.Err() != nil:
			series.end(context.Cause(ctx))
		case sendErr != nil && failure.KindOf(sendErr) == failure.Internal:
			series.end(context.Canceled) // the client has gone, or has stopped reading
		default:
			series.end(err)
		}
		return err
	}
}

type postgresKey struct{}

// OverPostgres marks a context as that of the PostgreSQL port. Any other query is counted under HTTP.
func OverPostgres(ctx context.Context) context.Context {
	return context.WithValue(ctx, postgresKey{}, true)
}

// OnQuery is for query.Options.
func (m *ReadMetrics) OnQuery(ctx context.Context) (onEnd func(error)) {
	series := m.httpQueries
	if ctx.Value(postgresKey{}) != nil {
		series = m.psqlQueries
	}
	began := series.begin()
	return func(err error) {
		series.observe(began)
		series.end(err)
	}
}

// WatchQueues adds the gauges of the reads that wait for their turn. Call it once.
func (m *ReadMetrics) WatchQueues(engine *query.Engine, shares memory.Serving) {
	watch := func(name, help string, waiting func() int) {
		options := prometheus.GaugeOpts{Name: "frazil_" + name + "_waiting", Help: help}
		m.registry.MustRegister(prometheus.NewGaugeFunc(options, func() float64 { return float64(waiting()) }))
	}
	watch("sql_queries", "SQL queries that wait for one of the sql_max_queries turns.", engine.Waiting)
	watch("lookups", "Lookups that wait for room in memory_limit.",
		func() int { return shares.Requests.Waiting() + shares.Answers.Waiting() })
	watch("streams", "Change streams that wait for room in memory_limit.", shares.Streams.Waiting)
}
