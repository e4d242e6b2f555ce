//go:build cgo

package viewfeed_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/memory"
)

// shop writes random changes to three keyed tables and an append table. Values are few, so that rows
// often match and tie, and any but a key may be null.
type shop struct {
	*rig
	random *rand.Rand
	// nullOneIn is how seldom a value is null. Zero is never.
	nullOneIn int
}

var shopSizes = map[string]int{"orders": 60, "customers": 12, "regions": 4, "clicks": 30}

func newShop(t *testing.T, seed uint64, nullOneIn int, adjust ...func(*memory.Budgets)) *shop {
	s := &shop{random: rand.New(rand.NewPCG(seed, 0))}
	s.rig = newRig(t, map[string]decode.Options{
		"orders":    {Mode: schema.Keyed, Columns: map[string]string{"total": "decimal(9,2)", "placed": "timestamp"}},
		"customers": {Mode: schema.Keyed},
		"regions":   {Mode: schema.Keyed},
		"clicks":    {Mode: schema.Append},
	}, adjust...)
	for _, name := range s.Names(t.Context()) {
		var records []string
		for id := range shopSizes[name] * 3 / 4 {
			records = append(records, s.upsert(name, id))
		}
		s.commit(name, records...)
	}
	s.nullOneIn = nullOneIn
	return s
}

func (s *shop) value(format string, choices int) string {
	if s.nullOneIn > 0 && s.random.IntN(s.nullOneIn) == 0 {
		return "null"
	}
	return fmt.Sprintf(format, s.random.IntN(choices))
}

func (s *shop) upsert(name string, id int) string {
	var fields string
	v := s.value
	switch name {
	case "orders":
		fields = fmt.Sprintf(`"customer":%s,"status":%s,"total":%s,"quantity":%s,"weight":%s,"placed":%s,"tags":[%s,%s],"ship":{"region":%s}`,
			v("%d", 12), v(`"s%d"`, 3), v("%d.25", 20), v("%d", 5), v("%d.1", 9), v(`"2026-03-01T1%d:20:00"`, 9),
			v(`"t%d"`, 3), v(`"t%d"`, 3), v("%d", 4))
	case "customers":
		fields = fmt.Sprintf(`"segment":%s,"region":%s,"referrer":%s`, v(`"g%d"`, 4), v("%d", 4), v("%d", 12))
	case "regions":
		fields = fmt.Sprintf(`"name":%s`, v(`"r%d"`, 3))
	default:
		fields = fmt.Sprintf(`"customer":%s,"page":%s,"millis":%s`, v("%d", 12), v(`"p%d"`, 4), v("1%02d00", 90))
	}
	return fmt.Sprintf(`{"id":%d} {"id":%[1]d,%s}`, id, fields)
}

// change commits a few changes to a table, and now and then compacts it.
func (s *shop) change(name string) {
	var records []string
	for range 1 + s.random.IntN(4) {
		id := s.random.IntN(shopSizes[name])
		if name != "clicks" && s.random.IntN(4) == 0 {
			records = append(records, fmt.Sprintf(`{"id":%d}`, id))
		} else {
			records = append(records, s.upsert(name, id))
		}
	}
	s.commit(name, records...)
	if s.random.IntN(4) == 0 {
		s.maintain(name)
	}
}

// churn changes some of the tables.
func (s *shop) churn() {
	names := s.Names(s.Context())
	for range 1 + s.random.IntN(5) {
		s.change(names[s.random.IntN(len(names))])
	}
}
