package keyindex

import (
	"testing"

	"github.com/frazil-io/frazil/internal/system/disk/faultfs"
)

func TestOrderingRule(t *testing.T) {
	for _, tc := range []struct {
		name          string
		later, winner Entry
		want          bool
	}{
		{"a later offset, with an earlier time", Entry{Millis: 1}, Entry{Millis: 2}, true},
		{"another partition, later", Entry{Millis: 2}, Entry{Millis: 1, Partition: 1}, true},
		{"another partition, earlier", Entry{Millis: 1, Partition: 1}, Entry{Millis: 2}, false},
		{"a tie, from a higher partition", Entry{Partition: 1}, Entry{}, true},
		{"a tie, from a lower partition", Entry{}, Entry{Partition: 1}, false},
		{"a lower order_by", Entry{Ordered: true, Order: -1}, Entry{Ordered: true}, false},
		{"a higher order_by", Entry{Ordered: true, Order: 1}, Entry{Ordered: true, Millis: 1, Partition: 1}, true},
		{"an equal order_by", Entry{Ordered: true}, Entry{Ordered: true, Partition: 1}, false},
		{"a record with a lower order_by, after an imported row", Entry{Ordered: true, Millis: -1}, Entry{Ordered: true, Order: 1, Partition: -1}, true},
		{"an imported row with a lower order_by", Entry{Ordered: true, Partition: -1}, Entry{Ordered: true, Order: 1, Partition: -1}, false},
		{"the least record, after a row that ranks below all", Entry{Millis: -1}, Entry{Millis: -1, Partition: -1}, true},
		{"a row that ranks below all, after the least record", Entry{Millis: -1, Partition: -1}, Entry{Millis: -1}, false},
		{"no order_by", Entry{}, Entry{Ordered: true, Order: 5}, true},
	} {
		if got := tc.later.Beats(tc.winner); got != tc.want {
			t.Errorf("%s wins: %t, want %t", tc.name, got, tc.want)
		}
	}
}

// This is the example in the comment on Rule.
func TestTheWorkedExampleOfRules(t *testing.T) {
	records := []Entry{
		{Seq: 'A', Partition: 0, Millis: 20},
		{Seq: 'B', Partition: 1, Millis: 10},
		{Seq: 'C', Partition: 0, Millis: 15},
		{Seq: 'D', Partition: 1, Millis: 30, Deleted: true},
		{Seq: 'E', Partition: 0, Millis: 25},
		{Seq: 'F', Partition: 1, Millis: 28},
	}
	for rule, want := range map[Rule]string{Last: "AACDDF", First: "ABBDDF", Arrival: "ABCDEF"} {
		index, got := newRig(t, faultfs.New(0), "/", rule, 100).index, ""
		key := index.Hash([]byte("key"))
		for _, e := range records {
			index.Claim(key, e, Entry{}, nil)
			winner, _ := index.Get(key)
			got += string(rune(winner.Seq))
		}
		if got != want {
			t.Errorf("under rule %d the winners are %s, want %s", rule, got, want)
		}
	}
}
