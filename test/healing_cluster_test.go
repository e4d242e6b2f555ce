//go:build cgo

package test

import (
	"testing"
)

func TestANodeThatTakesOverFindsTheDeletesThatWereMissed(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0)
	b := c.broker
	b.topic("t", 1, map[string]string{"cleanup.policy": "compact", "delete.retention.ms": "300"})
	b.numbered("t", 1, 4)
	first := c.add("")
	requireRows(first, "1", "2", "3", "4")
	first.stop()
	b.deleteUnseen("2", "3")
	requireHealed(c.add(""), "1", "4", "9")
}
