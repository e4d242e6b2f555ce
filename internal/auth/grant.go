package auth

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/frazil-io/frazil/internal/failure"
)

// Right is something that may be done with a table, in all of its namespaces.
type Right uint8

// The rights.
const (
	Read  Right = iota // its rows, schema and files
	Watch              // its status and metrics
	Admin              // verify it, rebuild it, accept a gap
)

// Grant gives rights to a client or a group. The zero Grant gives none.
type Grant struct {
	// Read holds patterns of table names, in lower case, as for path.Match.
	Read []string
	// Admin is for the tables that Read matches. With no Read it is for every
	// table, and so makes an operator who sees no rows.
	Admin bool
	// Monitor gives Watch on every table.
	Monitor bool
}

func (g Grant) gives(right Right, table string) bool {
	read := slices.ContainsFunc(g.Read, func(pattern string) bool {
		ok, _ := path.Match(pattern, table) // a bad pattern matches nothing
		return ok
	})
	admin := g.Admin && (read || len(g.Read) == 0)
	return [...]bool{Read: read, Watch: read || admin || g.Monitor, Admin: admin}[right]
}

// Caller is the client or user who made a request. It has the rights that the settings give it at
// the moment of asking, so a connection may keep one. The zero Caller may do nothing.
type Caller struct {
	claims claims
	anyone bool
	// authority made the caller, when its policy was admittedBy.
	authority  *Authority
	admittedBy *policy
}

// Anyone returns the caller of a gateway that has no authentication.
func Anyone() Caller { return Caller{anyone: true} }

// Name returns the client's id, or "oidc:" and the provider's subject. It is
// empty for a caller who has not authenticated.
func (c Caller) Name() string {
	if c.claims.Subject != "" {
		return "oidc:" + c.claims.Subject
	}
	return c.claims.Client
}

// Expires returns when the caller's token or key ends, and the zero time if it
// presented neither. A connection that outlives a request should end by then.
func (c Caller) Expires() time.Time {
	if c.claims.Expires == 0 {
		return time.Time{}
	}
	return time.Unix(c.claims.Expires, 0)
}

// May reports whether the caller has the right. The name is in any letter case.
func (c Caller) May(right Right, table string) bool {
	table = strings.ToLower(table)
	if only := c.claims.Table; only != "" && (table != only || right != Read) {
		return false
	}
	return c.hasGrant(func(g Grant) bool { return g.gives(right, table) })
}

func (c Caller) hasGrant(test func(Grant) bool) bool {
	p := c.currentPolicy()
	return c.anyone || p != nil && p.anyGrant(c.claims, test)
}

// CheckAdminOfAll returns an error of kind failure.Forbidden unless the caller is an admin of every table.
func (c Caller) CheckAdminOfAll() error {
	isAdmin := func(g Grant) bool { return g.Admin && (len(g.Read) == 0 || slices.Contains(g.Read, "*")) }
	if c.claims.Table == "" && c.hasGrant(isAdmin) {
		return nil
	}
	return failure.Errorf(failure.Forbidden,
		`not allowed: %s needs admin on every table, which is admin with read: ["*"] or with no read`, c.Name())
}

// Check is May with a reason, whose kind is failure.Forbidden unless it is ErrRevoked.
func (c Caller) Check(right Right, table string) error {
	switch {
	case c.May(right, table):
		return nil
	case c.isRevoked():
		return ErrRevoked
	case c.claims.Table != "":
		return failure.Errorf(failure.Forbidden, "not allowed: these keys were vended to read table %s alone", c.claims.Table)
	case right == Admin:
		return failure.Errorf(failure.Forbidden, "not allowed: %s needs admin on table %.249q", c.Name(), table)
	default:
		return failure.Errorf(failure.Forbidden, "not allowed: %s may not read table %.249q", c.Name(), table)
	}
}
