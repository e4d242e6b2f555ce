// Package demo is a broker and a shop that writes to it, for trying Frazil with
// nothing else installed.
package demo

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Topic holds the shop's orders, as Debezium would capture them from Postgres.
const Topic = "orders"

type order struct {
	ID       int64  `json:"id"`
	Customer string `json:"customer"`
	Status   string `json:"status"`
	Cents    int64  `json:"total_cents"`
	ShipTo   place  `json:"ship_to"`
	Items    []item `json:"items"`
	Updated  string `json:"updated_at"`
}

type place struct {
	City    string `json:"city"`
	Country string `json:"country"`
}

type item struct {
	SKU      string `json:"sku"`
	Quantity int64  `json:"quantity"`
	Cents    int64  `json:"unit_cents"`
}

type event struct {
	Before *order `json:"before"`
	After  *order `json:"after"`
	Source source `json:"source"`
	Op     string `json:"op"`
	Millis int64  `json:"ts_ms"`
}

type source struct {
	Connector string `json:"connector"`
	Name      string `json:"name"`
	Millis    int64  `json:"ts_ms"`
	DB        string `json:"db"`
	Schema    string `json:"schema"`
	Table     string `json:"table"`
	LSN       int64  `json:"lsn"`
}

var (
	stages = []string{"placed", "paid", "packed", "shipped", "delivered"}
	places = []place{
		{"Oslo", "NO"}, {"Tromsø", "NO"}, {"Turku", "FI"}, {"Malmö", "SE"}, {"Reykjavík", "IS"},
		{"Québec", "CA"}, {"Sapporo", "JP"}, {"Ushuaia", "AR"},
	}
	goods = []item{
		{SKU: "wool-socks", Cents: 1450}, {SKU: "mittens", Cents: 2900}, {SKU: "thermos", Cents: 3499},
		{SKU: "head-torch", Cents: 5900}, {SKU: "skates", Cents: 12900}, {SKU: "parka", Cents: 28900},
	}
)

// shop makes changes to a table of orders.
type shop struct {
	random *rand.Rand
	open   []order // not yet delivered
	lastID int64
	lsn    int64
}

// openOrders is about how many orders are under way at a time.
const openOrders = 40

// next returns the records of one change: a new order, one that moves on, or
// one that is cancelled.
func (s *shop) next(now time.Time) []*kgo.Record {
	if s.random.IntN(2*openOrders) >= len(s.open)*8/5 {
		placed := s.newOrder(now)
		s.open = append(s.open, placed)
		return []*kgo.Record{s.record("c", nil, &placed, now)}
	}
	i := s.random.IntN(len(s.open))
	before, after := s.open[i], s.open[i]
	stage := slices.Index(stages, before.Status) + 1
	if stage <= 2 && s.random.IntN(8) == 0 {
		s.open = slices.Delete(s.open, i, i+1)
		deleted := s.record("d", &before, nil, now)
		tombstone := &kgo.Record{Key: deleted.Key}
		return []*kgo.Record{deleted, tombstone}
	}
	after.Status = stages[stage]
	after.Updated = now.UTC().Format(time.RFC3339)
	s.open[i] = after
	if stage == len(stages)-1 {
		s.open = slices.Delete(s.open, i, i+1)
	}
	return []*kgo.Record{s.record("u", &before, &after, now)}
}

func (s *shop) newOrder(now time.Time) order {
	s.lastID++
	o := order{
		ID: s.lastID, Customer: fmt.Sprintf("c-%04d", s.random.IntN(500)), Status: stages[0],
		ShipTo: places[s.random.IntN(len(places))], Updated: now.UTC().Format(time.RFC3339),
	}
	for _, i := range s.random.Perm(len(goods))[:1+s.random.IntN(3)] {
		line := goods[i]
		line.Quantity = 1 + s.random.Int64N(3)
		o.Items = append(o.Items, line)
		o.Cents += line.Quantity * line.Cents
	}
	return o
}

func (s *shop) record(op string, before, after *order, now time.Time) *kgo.Record {
	s.lsn += 200
	value, _ := json.Marshal(event{ // these types always marshal
		Before: before, After: after, Op: op, Millis: now.UnixMilli(),
		Source: source{
			Connector: "postgresql", Name: "shop", Millis: now.UnixMilli(),
			DB: "shop", Schema: "public", Table: Topic, LSN: s.lsn,
		},
	})
	return &kgo.Record{Key: fmt.Appendf(nil, `{"id":%d}`, cmp.Or(after, before).ID), Value: value}
}
