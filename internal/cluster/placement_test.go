package cluster

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// rebalance plays the members' part, and returns how many tables changed hands.
func rebalance(t *testing.T, claims []claim, known []string) (p placement, moved int) {
	for round := 0; round == 0 || len(p.Surplus) > 0; round++ {
		require.Less(t, round, 2, "one handover must settle it")
		p = place(claims[0].Generation+1, claims, known)
		for i := range claims {
			c := &claims[i]
			had := c.Tables
			c.Generation, c.Tables = p.Generation, slices.DeleteFunc(slices.Clone(known), func(name string) bool { return p.owner(name) != c.Member })
			require.Subset(t, c.Tables, had, "a table was taken from a member that had not handed it over")
			moved += len(c.Tables) - len(had)
			c.Tables = slices.DeleteFunc(c.Tables, func(name string) bool { return slices.Contains(p.Surplus, name) })
		}
	}
	return p, moved
}

func TestPlacementIsEvenAndSticky(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, tables := range []int{0, 1, 5, 6, 300} {
		var (
			known  []string
			claims []claim
		)
		for n := range tables {
			known = append(known, fmt.Sprint("t", n))
		}
		for step := range 40 {
			var least int
			if at := random.IntN(8); at < len(claims) && len(claims) > 1 {
				least, claims = len(claims[at].Tables), slices.Delete(claims, at, at+1)
			} else {
				claims = append(claims, claim{Member: Member{fmt.Sprint(step), fmt.Sprint("node", step)}})
				least = tables / len(claims)
			}
			p, moved := rebalance(t, claims, known)
			require.Equal(t, least, moved)
			require.Less(t, len(p.Listed), max(tables/2, 7))
			for _, c := range claims {
				require.InDelta(t, float64(tables)/float64(len(claims)), len(c.Tables), 0.999)
			}
		}
	}
}

func TestAMemberThatSleptLosesItsClaim(t *testing.T) {
	slept, current := claim{Member{"a", "a"}, 3, []string{"t"}}, claim{Member{"b", "b"}, 4, []string{"t"}}
	p := place(5, []claim{slept, current}, []string{"t"})
	require.Equal(t, current.Member, p.owner("t"))
}
