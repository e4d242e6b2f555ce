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
	// Listed holds places in Members.
	Listed map[string]int `json:"listed"`
	// Surplus are tables that their owners should hand over, and then join again.
	Surplus []string `json:"surplus"`
}

func (p *placement) owner(name string) Member {
	if at, ok := p.Listed[name]; ok {
		return p.Members[at]
	}
	return p.Members[p.favourite(name)]
}

// favourite is rendezvous hashing, under which a member's coming or going changes only its own share.
func (p *placement) favourite(name string) (at int) {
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
	// Of two who claim a table, the one that was in the group last has it.
	slices.SortFunc(claims, func(a, b claim) int { return cmp.Or(cmp.Compare(b.Generation, a.Generation), cmp.Compare(a.ID, b.ID)) })
	p, owners, shares := placement{Generation: generation, Listed: map[string]int{}}, map[string]int{}, make([][]string, len(claims))
	give := func(name string, at int) { owners[name], shares[at] = at, append(shares[at], name) }
	for at, c := range claims {
		p.Members = append(p.Members, c.Member)
		for _, name := range c.Tables {
			if _, taken := owners[name]; !taken {
				give(name, at)
			}
		}
	}
	orphans := slices.DeleteFunc(slices.Clone(known), func(name string) bool {
		_, taken := owners[name]
		return taken
	})
	quotas := quotasOf(shares, len(owners)+len(orphans))
	room := func(at int) int { return quotas[at] - len(shares[at]) }

	orphans = slices.DeleteFunc(orphans, func(name string) bool {
		at := p.favourite(name)
		fits := room(at) > 0
		if fits {
			give(name, at)
		}
		return fits
	})
	for _, name := range orphans {
		roomiest := 0
		for at := range shares {
			if room(at) > room(roomiest) {
				roomiest = at
			}
		}
		give(name, roomiest)
	}
	for at, share := range shares {
		var home, away []string
		for _, name := range share {
			if p.favourite(name) == at {
				home = append(home, name)
			} else {
				away, p.Listed[name] = append(away, name), at
			}
		}
		p.Surplus = append(p.Surplus, slices.Concat(away, home)[:max(-room(at), 0)]...)
	}
	return p
}

// quotasOf divides the tables. Those who have most get the remainder, so that fewest move.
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
