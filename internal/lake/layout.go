package lake

import (
	"fmt"

	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// Layout names the files of one table in the lake.
type Layout struct {
	Name, UUID string
}

func layoutOf(t *table.Table) Layout { return Layout(t.ID()) }

// Dir returns the directory of the table's cold table in a namespace.
func (l Layout) Dir(n table.Namespace) string { return n.String() + "/" + l.Name }

// DataDir returns the directory within Dir that holds the data files.
func (l Layout) DataDir(n table.Namespace) string { return l.Dir(n) + "/data" }

// AnyFilePrefix is how the FilePrefix of every table begins.
const AnyFilePrefix = "frazil-"

// FilePrefix starts the name of every data file and manifest that is written for the
// table. It tells them from the files of other writers, which are never removed.
func (l Layout) FilePrefix() string { return fmt.Sprintf("%s%.8s-", AnyFilePrefix, l.UUID) }

// ChunkKey puts a chunk within the cold table in which its rows are current, because
// a catalog vends credentials for one location. The log's cold table shares those files.
func (l Layout) ChunkKey(c *chunk.Chunk) string {
	return fmt.Sprintf("%s/%s%d-%08x.parquet", l.DataDir(table.CurrentNamespace(c.Op)), l.FilePrefix(), c.ID, c.Checksum)
}
