package envelope

import "github.com/frazil-io/frazil/internal/column"

// producerSet is a set of producers, with one bit for each.
type producerSet uint16

// The bits, in the order of the array producers. TiCDC is the first, since its Avro rows may have columns of any
// name.
const (
	markTiCDC producerSet = 1 << iota
	markDebezium
	markCloudEvents
	markCanal
	markMaxwell
	markGoldenGate
	markDMS
	markMongoDB
	markDynamoDB
	markCockroachDB
	// markPayload stands for no producer: it says that the envelope may be within a field.
	markPayload
)

var producers = [...]producer{
	ticdc{}, debezium{}, cloudEvents{}, canal{}, maxwell{}, goldenGate{}, dms{}, mongoDB{}, dynamoDB{}, cockroachDB{},
}

// markers are the top-level fields that suggest a producer.
var markers = map[string]producerSet{
	"op": markDebezium, "__deleted": markDebezium, "ddl": markDebezium,
	"iodebeziumop": markCloudEvents, "specversion": markCloudEvents,
	"isDdl": markCanal, "pkNames": markCanal,
	"_tidb_op": markTiCDC, "buildTs": markTiCDC,
	"database":      markMaxwell,
	"op_type":       markGoldenGate,
	"metadata":      markDMS,
	"operationType": markMongoDB,
	"dynamodb":      markDynamoDB, "Records": markDynamoDB,
	"after": markCockroachDB, "resolved": markCockroachDB, "__crdb__": markCockroachDB,
	"payload": markPayload | markCockroachDB,
}

// markerLengths has, by a marker's first byte, a bit for its length.
var markerLengths = func() (lengths [256]uint64) {
	for name := range markers {
		lengths[name[0]] |= 1 << len(name)
	}
	return lengths
}()

func mayBeMarker(name []byte) bool {
	return len(name) > 0 && markerLengths[name[0]]&(1<<(uint(len(name))%64)) != 0
}

// suggestedProducers returns the producers that may have written the struct v, going by the names of its fields.
// Every record passes through it. A plain record usually has no name that is worth looking up, and it is quickest
// to check every node for that, at any depth.
func suggestedProducers(v column.Value) producerSet {
	for i := range v {
		if mayBeMarker(v[i].Name) {
			return lookUpMarkers(v)
		}
	}
	return 0
}

func lookUpMarkers(v column.Value) (m producerSet) {
	for i := 1; i < len(v); i += 1 + int(v[i].Inner) {
		if name := v[i].Name; mayBeMarker(name) {
			m |= markers[string(name)]
		}
	}
	return m
}

// IsMarker reports whether a top-level field with the name suggests an envelope.
func IsMarker(name string) bool { return mayBeMarker([]byte(name)) && markers[name] != 0 }
