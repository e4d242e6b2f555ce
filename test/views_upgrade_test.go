//go:build cgo

package test

import (
	"flag"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/status"
)

var writesViews = flag.Bool("write-views-fixture", false, "store testdata/views1, which must not exist")

const (
	viewsFixture = "testdata/views1"
	keepsHistory = "history: 36500d\nlog_retention: 36500d"
)

// storedViews has a view of each kind of row: groups with helper columns, equal rows with no key, and a view of views.
var storedViews = []struct{ name, sql, before, after string }{
	{
		"means", "select customer, avg(total) as mean from orders group by 1 having count(*) > 1",
		"[[1,15]]", "[[1,10],[2,6]]",
	},
	{"buyers", "select customer, 'x' as mark from orders", `[[1,"x"],[1,"x"],[2,"x"]]`, `[[1,"x"],[1,"x"],[2,"x"],[2,"x"]]`},
	{"both", "select customer, mean from buyers join means using (customer)", "[[1,15],[1,15]]", "[[1,10],[1,10],[2,6],[2,6]]"},
}

func TestStoredViewsOpenAndGoOn(t *testing.T) {
	t.Parallel()
	if *writesViews {
		g := newGateway(t, newShop(t), keepsHistory+"\ntopics: orders")
		for _, v := range storedViews {
			g.sql(`create materialized view "` + v.name + `" as ` + v.sql)
			g.sql(`from "` + v.name + `"`)
		}
		g.stop()
		require.NoError(t, os.CopyFS(viewsFixture, os.DirFS(g.path("data"))))
	}
	b := newBroker(t)
	b.topic("orders", 1, compacted)
	g := stoppedGateway(t, b, keepsHistory)
	require.NoError(t, os.CopyFS(g.path("data"), os.DirFS(viewsFixture)))
	g.start()
	read := func(name string) string { return `select #1, #2 from "` + name + `" order by all` }

	// The topic is another one to the stored table, which is paused until its gap is accepted.
	g.await("orders", status.TopicRecreated)
	for _, v := range storedViews {
		_, body := g.trySQL(read(v.name))
		require.Contains(t, body, `"rows":`+v.before+`,"stale"`)
	}
	g.mustRun("accept-gap", "orders")
	b.produce(sale(2, 1, 10, ""), sale(4, 2, 7, ""))
	for _, v := range storedViews {
		eventually(t, v.name+" goes on", func() bool { return !g.status(v.name).Stale })
		_, body := g.trySQL(read(v.name))
		require.Contains(t, body, `"rows":`+v.after)
		require.Zero(t, g.status(v.name).Epoch, "its stored rows and their history are kept")
	}
}
