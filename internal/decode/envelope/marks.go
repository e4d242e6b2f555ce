package envelope

import "github.com/frazil-io/frazil/internal/column"

// marks is a set of producers.
type marks uint16

// The marks, in the order of producers. TiCDC is the first, since its Avro rows may have columns of any name.
const (
	markTiCDC marks = 1 << iota
	markDebezium
	markCloudEvents
	markCanal
	markMaxwell
	markGoldenGate
	markDMS
	markMongoDB
	markDynamoDB
	markCockroachDB
	// markPayload is no producer's: it says that the envelope may be within a field.
	markPayload
)

var producers = [...]producer{
	ticdc{}, debezium{}, cloudEvents{}, canal{}, maxwell{}, goldenGate{}, dms{}, mongoDB{}, dynamoDB{}, cockroachDB{},
}

// marksOf returns the producers that may have written the struct v, going by the names of its fields.
// Every record passes through it, and a user's own mostly needs no closer look.
func marksOf(v column.Value) (m marks) {
	for i := 1; i < len(v); i += 1 + int(v[i].Inner) {
		switch string(v[i].Name) {
		case "op", "__deleted", "ddl":
			m |= markDebezium
		case "iodebeziumop", "specversion":
			m |= markCloudEvents
		case "isDdl", "pkNames":
			m |= markCanal
		case "_tidb_op", "buildTs":
			m |= markTiCDC
		case "database":
			m |= markMaxwell
		case "op_type":
			m |= markGoldenGate
		case "metadata":
			m |= markDMS
		case "operationType":
			m |= markMongoDB
		case "dynamodb", "Records":
			m |= markDynamoDB
		case "after", "resolved", "__crdb__":
			m |= markCockroachDB
		case "payload":
			m |= markPayload | markCockroachDB
		}
	}
	return m
}
