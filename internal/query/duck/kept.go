//go:build cgo

package duck

import (
	c "github.com/duckdb/duckdb-go-bindings"
	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	maxKeptPlans = 32
	// A prepared statement may hold on to what its last run built. So one that was given more than this is not kept.
	maxKeptGivenBytes = 256 << 10
)

// keptPlans are prepared statements that outlast their requests. They read only given rows, and so
// need no SQL view and no transaction. They have a connection of their own.
type keptPlans struct {
	connection c.Connection
	prepared   *simplelru.LRU[planKey, c.PreparedStatement]
}

type planKey struct {
	id  uint64
	sql string
}

func newKeptPlans(handle c.Database) *keptPlans {
	k := &keptPlans{}
	c.Connect(handle, &k.connection)
	// It fails only for a size below 1.
	k.prepared, _ = simplelru.NewLRU(maxKeptPlans, func(_ planKey, old c.PreparedStatement) { c.DestroyPrepare(&old) })
	return k
}

// prepare returns a statement that the caller must not destroy.
func (k *keptPlans) prepare(key planKey) (c.PreparedStatement, error) {
	prepared, ok := k.prepared.Get(key)
	if ok {
		return prepared, nil
	}
	prepared, err := prepare(k.connection, key.sql)
	if err == nil {
		k.prepared.Add(key, prepared)
	}
	return prepared, err
}

func (k *keptPlans) close() {
	k.prepared.Purge()
	c.Disconnect(&k.connection)
}
