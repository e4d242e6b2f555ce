package cluster

import (
	"cmp"
	"slices"

	"github.com/zeebo/xxh3"
)

// Member is one process of a cluster.
type Member struct {
	// ID is new with each start.
	ID      string `json:"id"`
	Address string `json:"address"`
}

// claim is what a member says as it joins.
type claim struct {
	Member
	// Tables are those that it had in Generation, which is zero if they are only on its disk.
	Generation int32    `json:"generation"`
	Tables     []string `json:"tables"`
}

// placement says which member owns each table, in one generation of the group.
//
// A table goes where its name hashes to, unless it is listed. So a new table has
// an owner with no rebalance, and a placement stays small with many tables.
type placement struct {
	Generation int32    `json:"generation"`
	Members    []Member `json:"members"`
	// Listed holds the owner's index in Members, for each table that is not where its name hashes to.
	Listed map[string]int `json:"listed"`
	// Surplus are tables that their owners should hand over, and then join again.
	Surplus []string `json:"surplus"`
}

func (p *placement) owner(name string) Member {
	if at, ok := p.Listed[name]; ok {
		return p.Members[at]
	}
	return p.Members[p.hashOwner(name)]
}

// hashOwner returns the index of the member that a table's name hashes to. It uses rendezvous
// hashing, so a member that joins or leaves changes only its own share.
func (p *placement) hashOwner(name string) (at int) {
	var best uint64
	for i, m := range p.Members {
		if score := xxh3.HashStringSeed(name, xxh3.HashString(m.Address)); score > best {
			at, best = i, score
		}
	}
	return at
}

// place shares the tables out evenly by count. No table leaves a member that
// claims it: one that has too many is asked to hand some over first.
func place(generation int32, claims []claim, known []string) placement {
	// If two members claim a table, the one that was in the group last gets it.
	slices.SortFunc(claims, func(a, b claim) int {
		return cmp.Or(cmp.Compare(b.Generation, a.Generation), cmp.Compare(a.ID, b.ID))
	})
	p := placement{Generation: generation, Listed: map[string]int{}}
	owners := map[string]int{}
	shares := make([][]string, len(claims))
	give := func(name string, at int) { owners[name], shares[at] = at, append(shares[at], name) }
	for at, c := range claims {
		p.Members = append(p.Members, c.Member)
		for _, name := range c.Tables {
			if _, taken := owners[name]; !taken {
				give(name, at)
			}
		}
	}
	unclaimed := slices.DeleteFunc(slices.Clone(known), func(name string) bool {
		_, taken := owners[name]
		return taken
	})
	quotas := quotasOf(shares, len(owners)+len(unclaimed))
	room := func(at int) int { return quotas[at] - len(shares[at]) }

	unclaimed = slices.DeleteFunc(unclaimed, func(name string) bool {
		at := p.hashOwner(name)
		fits := room(at) > 0
		if fits {
			give(name, at)
		}
		return fits
	})
	for _, name := range unclaimed {
		roomiest := 0
		for at := range shares {
			if room(at) > room(roomiest) {
				roomiest = at
			}
		}
		give(name, roomiest)
	}
	for at, share := range shares {
		var hashed, listed []string
		for _, name := range share {
			if p.hashOwner(name) == at {
				hashed = append(hashed, name)
			} else {
				listed = append(listed, name)
				p.Listed[name] = at
			}
		}
		p.Surplus = append(p.Surplus, slices.Concat(listed, hashed)[:max(-room(at), 0)]...)
	}
	return p
}

// quotasOf divides the tables. The members with the most get the remainder, so that fewest move.
func quotasOf(shares [][]string, tables int) []int {
	order, quotas := make([]int, len(shares)), make([]int, len(shares))
	for at := range order {
		order[at] = at
	}
	slices.SortStableFunc(order, func(a, b int) int { return len(shares[b]) - len(shares[a]) })
	for rank, at := range order {
		quotas[at] = (tables + len(shares) - 1 - rank) / len(shares)
	}
	return quotas
}
