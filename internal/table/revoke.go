package table

import "math"

// RevokeLeases revokes every open lease, for when the table's rows may no longer be shown.
func (t *Table) RevokeLeases() { t.leases.revokeBefore(math.MaxUint64) }
