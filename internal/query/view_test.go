//go:build cgo

package query

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

// The deletes are first many and then few, so that they lie in both of a part's sets.
func TestAViewLeavesOutJustTheSupersededRows(t *testing.T) {
	t.Parallel()
	const rows = 15_003
	r, random := newRig(t, 0, Options{}), rand.New(rand.NewPCG(1, 1))
	r.create("t")
	var records []string
	for n := range rows {
		records = append(records, fmt.Sprintf(`%d {"n": %[1]d, "m": %d}`, n, n%3))
	}
	r.commit("t", records[:13_001]...)
	r.commit("t", records[13_001:]...)
	deleted := map[int]bool{}
	for _, deletes := range []int{7000, 5, 5, 2000} {
		var tombstones []string
		for range deletes {
			n := random.IntN(rows)
			deleted[n] = true
			tombstones = append(tombstones, fmt.Sprint(n))
		}
		r.commit("t", tombstones...)
		all, some := 0, 0
		for n := range rows {
			if !deleted[n] {
				all += n * n
				some += n * n * (n % 3 % 2)
			}
		}
		require.Equal(t, fmt.Sprint(all), r.query("SELECT sum(n * n)::BIGINT FROM t"))
		require.Equal(t, fmt.Sprint(some), r.query("SELECT sum(n * n)::BIGINT FROM t WHERE m = 1"))
	}
}
