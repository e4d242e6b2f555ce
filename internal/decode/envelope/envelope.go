// Package envelope reads the change events that CDC tools wrap their rows in, as docs/envelopes.md describes. It
// works on decoded values, whatever format they came in.
//
// Each CDC tool, or producer, has a file. dms.go is a short one to start from. To add one, write a type that
// implements producer, and also keyedProducer if its tombstones have keys of a form of their own. In producers.go,
// give it a bit, its position in producers, and the field names that suggest it in markers. Then add its Name to
// envelopes, below.
package envelope

import (
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// producer reads the envelope of one CDC tool.
type producer interface {
	// read adds the events of the struct v to the reader, and reports whether v is in the envelope.
	// A control event is in it, and adds none. Unless the table expects the envelope, read must take
	// only a value that cannot be a user's own record.
	read(r *Reader, v column.Value, expected bool) (found bool, err error)
}

// Name is an envelope as a table's decode settings store it.
type Name string

// The envelopes.
const (
	Debezium    Name = "debezium"
	CloudEvents Name = "cloudevents"
	Scylla      Name = "scylla"
	Cassandra   Name = "cassandra"
	YugabyteDB  Name = "yugabytedb"
	Maxwell     Name = "maxwell"
	Canal       Name = "canal"
	GoldenGate  Name = "goldengate"
	DMS         Name = "dms"
	MongoDB     Name = "mongodb"
	DynamoDB    Name = "dynamodb"
	CockroachDB Name = "cockroachdb"
	TiCDC       Name = "ticdc"
)

// envelope is what is known of a Name.
type envelope struct {
	name  Name
	title string
	// aliases are the other values that the setting accepts for it, without their punctuation.
	aliases []string
	// producers read the values that the envelope's name allows.
	producers producerSet
	// columns has, for each form of the envelope, the dotted paths by which a table shows that it has
	// stored such values as they came.
	columns [][]string
}

const debeziumFamily = markDebezium | markCloudEvents

var envelopes = [...]envelope{
	{Debezium, "Debezium", []string{"dbz", "flink", "flinkcdc", "flinkdebezium"}, debeziumFamily,
		[][]string{{"payload.op", "payload.source.connector"}}},
	{CloudEvents, "Debezium CloudEvents", []string{"cloudevent", "debeziumcloudevents"}, markCloudEvents,
		[][]string{{"iodebeziumop", "data"}}},
	{Scylla, "ScyllaDB", []string{"scylladb"}, markDebezium, nil},
	{Cassandra, "Cassandra", []string{"debeziumcassandra"}, markDebezium, nil},
	{YugabyteDB, "YugabyteDB", []string{"yugabyte"}, markDebezium, nil},
	{Maxwell, "Maxwell", nil, markMaxwell, [][]string{{"database", "table", "type", "ts", "xid", "data"}}},
	{Canal, "Canal", nil, markCanal, [][]string{{"isDdl", "type", "database", "es"}}},
	{GoldenGate, "GoldenGate", []string{"ogg", "oraclegoldengate"}, markGoldenGate,
		[][]string{{"table", "op_type", "op_ts", "current_ts", "pos"}}},
	{DMS, "AWS DMS", []string{"awsdms"}, markDMS, [][]string{{"metadata.record-type", "metadata.operation"}}},
	{MongoDB, "MongoDB", []string{"mongo", "mongoconnector", "mongodbconnector"}, markMongoDB | markDebezium,
		[][]string{{"_id", "operationType", "documentKey", "ns"}}},
	{DynamoDB, "DynamoDB", []string{"dynamo", "dynamodbstreams", "awsdynamodb"}, markDynamoDB,
		[][]string{{"eventName", "dynamodb.Keys"}, {"Records.eventName", "Records.dynamodb.Keys"}}},
	{CockroachDB, "CockroachDB", []string{"cockroach", "crdb"}, markCockroachDB, nil},
	{TiCDC, "TiCDC", []string{"tidb"}, markTiCDC | markCanal | markDebezium,
		[][]string{{"_tidb_op"}, {"type", "commitTs", "buildTs"}}},
}

func (n Name) envelope() *envelope {
	for i := range envelopes {
		if envelopes[i].name == n {
			return &envelopes[i]
		}
	}
	return &envelope{name: n, title: string(n)}
}

// Title returns the name as it is written in a message: "Maxwell", in "Maxwell events".
func (n Name) Title() string { return n.envelope().title }

// UsesDebezium reports whether the envelope's events come from a connector that is built on Debezium.
func (n Name) UsesDebezium() bool {
	return n == Debezium || n == CloudEvents || n == Scylla || n == Cassandra || n == YugabyteDB
}

// Of returns the envelope that a table's change events came in, or "" if it has had none.
func Of(c *schema.DecodeSettings) Name { return Name(c.EnvelopeName()) }

// InColumns returns the envelope whose values a table has stored as they came, going by its
// columns alone, or "" if they show none.
func InColumns(columns schema.Type, c *schema.DecodeSettings) Name {
	hasAll := func(paths []string) bool {
		return !slices.ContainsFunc(paths, func(path string) bool { return !hasColumn(columns, path) })
	}
	for i := range envelopes {
		if slices.ContainsFunc(envelopes[i].columns, hasAll) {
			return envelopes[i].name
		}
	}
	switch {
	case !c.Debezium:
		return ""
	case hasColumn(columns, "source.commit_ts"):
		return TiCDC
	case hasAll([]string{"source.connector", "ddl"}):
		return Debezium
	case c.MongoDB:
		return "" // A document's own fields may look like cells.
	default:
		return cellsInColumns(columns)
	}
}

func hasColumn(t schema.Type, path string) bool {
	for name := range strings.SplitSeq(path, ".") {
		if t.Kind == schema.List {
			t = t.Fields[0].Type
		}
		at := slices.IndexFunc(t.Fields, func(f schema.Field) bool { return f.Source == name })
		if at < 0 {
			return false
		}
		t = t.Fields[at].Type
	}
	return true
}
