// Package shop makes the changes to a database of customers and their orders, as Debezium would send them.
package shop

import (
	"fmt"
	"iter"
	"math/rand/v2"

	"github.com/frazil-io/frazil/bench/workload"
)

const (
	ordersPerCustomer = 10
	startMillis       = 1769860800000
)

var (
	segments = []string{"consumer", "education", "enterprise", "government", "small business"}
	statuses = []string{"placed", "paid", "packed", "shipped", "delivered", "returned"}
	cities   = []string{"Rotterdam", "Lisbon", "Osaka", "Nairobi", "Leeds", "Adelaide", "Chennai", "Denver"}
)

// row is a customer or an order. The zero value stands for none.
type row struct {
	exists    bool
	updatedAt int
	segment   int // of a customer
	// These are of an order. The total is in cents.
	customer, total, status int
}

type change struct {
	table         string
	id            int
	before, after row
}

// Stream is a workload.Stream for the tables customers and orders.
//
// It first inserts the customers, who are a tenth as many as the orders, and then the orders. Of the later events,
// 70% change an order's total and status, 8% give an order to another customer, 10% insert an order, 10% delete one,
// and 2% move a customer to another segment.
type Stream struct {
	random            *rand.Rand
	firstOrders       int
	count             int
	customers, orders []row // by id
}

// New returns a stream that starts with so many orders.
func New(seed uint64, orders int) *Stream {
	return &Stream{random: rand.New(rand.NewPCG(seed, seed)), firstOrders: orders}
}

// Next implements workload.Stream. An event has the whole row before it, as with REPLICA IDENTITY FULL.
func (s *Stream) Next() workload.Event {
	c, op := s.advance(), "u"
	if !c.before.exists {
		op = "c"
	} else if !c.after.exists {
		op = "d"
	}
	value := appendRow(append(make([]byte, 0, 640), `{"before":`...), c.table, c.id, c.before)
	value = appendRow(append(value, `,"after":`...), c.table, c.id, c.after)
	value = fmt.Appendf(value, `,"source":{"version":"3.7.1.Final","connector":"postgresql","name":"shop","ts_ms":%d,`+
		`"snapshot":"false","db":"shop","sequence":null,"schema":"public","table":%q,"txId":%d,"lsn":%d,"xmin":null},`+
		`"transaction":null,"op":%q,"ts_ms":%[1]d}`, startMillis+s.count, c.table, 700+s.count, 24_000_000+312*s.count, op)
	key := fmt.Appendf(nil, `{"id":%d}`, c.id)
	return workload.Event{Table: c.table, Partition: int32(c.id % workload.Partitions), Key: key, Value: value}
}

// Skip implements workload.Stream.
func (s *Stream) Skip(events int) {
	for range events {
		s.advance()
	}
}

// Rows implements workload.Stream.
func (s *Stream) Rows() iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for table, rows := range map[string][]row{"customers": s.customers, "orders": s.orders} {
			for id, r := range rows {
				if r.exists && !yield(table, appendRow(nil, table, id, r)) {
					return
				}
			}
		}
	}
}

// Revenue returns the sum of the orders' totals for each segment that has an order.
func (s *Stream) Revenue() map[string]int {
	totals := make([]int, len(segments))
	for _, order := range s.orders {
		totals[s.customers[order.customer].segment] += order.total
	}
	revenue := map[string]int{}
	for segment, total := range totals {
		if total > 0 {
			revenue[segments[segment]] = total
		}
	}
	return revenue
}

func (s *Stream) advance() change {
	s.count++
	switch percent := s.random.IntN(100); {
	case len(s.customers) < s.firstOrders/ordersPerCustomer:
		s.customers = append(s.customers, row{})
		return s.setSegment(len(s.customers)-1, s.random.IntN(len(segments)))
	case len(s.orders) < s.firstOrders || percent < 10:
		s.orders = append(s.orders, row{})
		return s.setOrder(len(s.orders)-1, row{exists: true, customer: s.anyCustomer(), total: s.anyTotal()})
	case percent < 20:
		id, _ := s.anyOrder()
		return s.setOrder(id, row{})
	case percent < 22:
		id := s.anyCustomer()
		return s.setSegment(id, (s.customers[id].segment+1)%len(segments))
	case percent < 30:
		id, order := s.anyOrder()
		order.customer = s.anyCustomer()
		return s.setOrder(id, order)
	default:
		id, order := s.anyOrder()
		order.total, order.status = s.anyTotal(), (order.status+1)%len(statuses)
		return s.setOrder(id, order)
	}
}

func (s *Stream) setSegment(id, segment int) change {
	before := s.customers[id]
	s.customers[id] = row{exists: true, updatedAt: s.count, segment: segment}
	return change{"customers", id, before, s.customers[id]}
}

func (s *Stream) setOrder(id int, order row) change {
	before := s.orders[id]
	order.updatedAt = s.count
	s.orders[id] = order
	return change{"orders", id, before, order}
}

func (s *Stream) anyCustomer() int { return s.random.IntN(len(s.customers)) }

func (s *Stream) anyTotal() int { return 1 + s.random.IntN(50_000) }

func (s *Stream) anyOrder() (id int, order row) {
	for !order.exists {
		id = s.random.IntN(len(s.orders))
		order = s.orders[id]
	}
	return id, order
}

func appendRow(b []byte, table string, id int, r row) []byte {
	city, updatedAt := cities[id%len(cities)], startMillis+r.updatedAt
	switch {
	case !r.exists:
		return append(b, "null"...)
	case table == "customers":
		return fmt.Appendf(b, `{"id":%d,"email":"customer-%[1]d@example.com","segment":"%s","city":"%s","updated_at":%d}`,
			id, segments[r.segment], city, updatedAt)
	default:
		return fmt.Appendf(b, `{"id":%d,"customer":%d,"status":"%s","total":%d,"sku":"SKU-%d","city":"%s","updated_at":%d}`,
			id, r.customer, statuses[r.status], r.total, 100_000+id*7919%20_000, city, updatedAt)
	}
}
