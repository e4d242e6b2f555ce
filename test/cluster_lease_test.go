//go:build cgo

package test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/system/porttest"
)

// slowQuery is a cursor on a node that does not own the table. Only its lease keeps its snapshot's files.
type slowQuery struct {
	node *gateway
	conn *pgx.Conn
	rows int
	// files are the paths of the snapshot's chunks at the owner.
	files []string
}

func startSlowQuery(t *testing.T) slowQuery {
	c := newCluster(t, 2)
	sqlAt := map[*gateway]string{}
	for range 2 {
		address := porttest.Reserve(t)
		sqlAt[c.add("history: 1s\nsql_threads: 1", "--sql-listen", address)] = address
	}
	c.settle(c.all[0], 2)
	owner, other := c.firstTablesOwner(c.all[0])
	q := slowQuery{node: other, rows: produceNoise(owner, c.broker, "t0")}

	var err error
	q.conn, err = pgx.Connect(t.Context(), "postgres://"+sqlAt[other]+"/any?sslmode=disable")
	require.NoError(t, err)
	t.Cleanup(func() { _ = q.conn.Close(t.Context()) })
	_, err = q.conn.Exec(t.Context(), "begin; declare c cursor for select noise from t0; fetch 1 from c")
	require.NoError(t, err)
	q.files, err = filepath.Glob(owner.path("data", "tables", "t0", "*.parquet"))
	require.NoError(t, err)

	// A rebuild replaces every chunk. Once a snapshot of the rebuilt table has expired, so have all the old ones.
	owner.mustRun("rebuild", "t0")
	eventually(t, "the table is rebuilt", func() bool {
		code, _ := owner.trySQL("select count(*) from t0")
		return code == http.StatusOK
	})
	rebuilt := fmt.Sprintf("select count(*) from t0 at (version => %d)", owner.status("t0").Snapshot)
	c.broker.produce(record("t0", "last", `{"n": -1}`))
	owner.load("live.t0")
	eventually(t, "the snapshots have expired", func() bool {
		code, _ := owner.trySQL(rebuilt)
		return code != http.StatusOK
	})
	require.True(t, q.ownerHasFiles())
	return q
}

func (q slowQuery) ownerHasFiles() bool {
	return slices.ContainsFunc(q.files, func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	})
}

func TestAQueryOnAnotherNodeOfTheClusterOutlastsHistory(t *testing.T) {
	t.Parallel()
	q := startSlowQuery(t)
	tag, err := q.conn.Exec(t.Context(), "fetch all from c")
	require.NoError(t, err)
	require.EqualValues(t, q.rows-1, tag.RowsAffected())
	eventually(t, "the owner removes the files", func() bool { return !q.ownerHasFiles() })
}

func TestTheLeasesOfANodeThatHasLeftTheClusterEnd(t *testing.T) {
	t.Parallel()
	q := startSlowQuery(t)
	q.node.kill()
	eventually(t, "the owner removes the files", func() bool { return !q.ownerHasFiles() })
}
