package decode_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/schema"
)

// goldenGate returns the line for an event of the table PORT.BERTHS. more is its other fields.
func goldenGate(key, op, more string) string {
	return fmt.Sprintf(`%s => {"table":"PORT.BERTHS","op_type":%q,"op_ts":"2026-01-01 00:00:00.000000",`+
		`"current_ts":"2026-01-01T00:00:01.000000","pos":"00000000000000000001",%s}`, key, op, more)
}

func TestGoldenGate(t *testing.T) {
	const byID = `"primary_keys":["ID"],`
	play(t, []scenario{{
		name: "ops, under a key that is the table's name",
		records: lines{
			goldenGate("BERTHS", "I", byID+`"after":{"ID":0}`), goldenGate("BERTHS", "T", `"tokens":{}`),
			goldenGate("BERTHS", "I", byID+`"after":{"ID":1,"A":"a","B":1,"C":1}`), goldenGate("BERTHS", "i", byID+`"after":{"ID":2}`),
			goldenGate("BERTHS", "U", byID+`"before":{"ID":1},"after":{"B":2,"C":null}`), goldenGate("BERTHS", "D", byID+`"before":{"ID":2}`),
			goldenGate("BERTHS", "X", byID+`"after":{"ID":1}`), goldenGate("BERTHS", "U", byID+`"before":{"ID":1}`),
		},
		live: lines{`{"A":"a","B":2,"ID":1}`}, mode: schema.Keyed, rejected: lines{`field "op_type"`, "the row in after"},
	}, {
		name:    "an update of a row that the table lacks has what before knows",
		records: lines{goldenGate(null, "U", byID+`"before":{"ID":1,"A":"a","B":1},"after":{"ID":1,"B":2}`)},
		live:    lines{`{"A":"a","B":2,"ID":1}`},
	}, {
		name: "a tombstone's key matches its row's",
		records: lines{
			goldenGate("1", "I", byID+`"after":{"ID":1}`), goldenGate("2", "I", byID+`"after":{"ID":2}`), "1 => -", "x => -",
		},
		live: lines{`{"ID":2}`}, deleted: lines{`{"ID":1}`}, rejected: lines{"a tombstone cannot be placed"},
	}, {
		name: "without primary_keys, a key counts if it is made of the row's values",
		records: lines{
			goldenGate("1_a_b", "I", `"after":{"ID":1,"S":"a_b","N":1}`), goldenGate("1_a_b", "U", `"before":{"ID":1,"S":"a_b"},"after":{"N":2}`),
			goldenGate("2_c", "I", `"after":{"ID":2,"S":"c"}`), goldenGate("2_c", "D", `"before":{"ID":2,"S":"c"}`),
			goldenGate("9.31.77", "D", `"before":{"ID":1,"S":"a_b"}`), goldenGate("5_a_b", "U", `"before":{"ID":1,"S":"a_b"},"after":{"ID":5}`),
		},
		live: lines{`{"ID":1,"N":2,"S":"a_b"}`}, rejected: lines{"includePrimaryKeys", "it changes the row's key"},
	}, {
		name: "key stands in for primary_keys", options: decode.Options{Key: lines{"ID"}},
		records: lines{
			goldenGate("BERTHS", "I", `"after":{"ID":1,"A":1}`), goldenGate("BERTHS", "U", `"before":{},"after":{"ID":1,"B":1}`),
			goldenGate("BERTHS", "U", `"after":{"ID":2,"B":2}`), goldenGate("BERTHS", "D", `"before":{"ID":2}`),
		},
		live: lines{`{"A":1,"B":1,"ID":1}`},
	}, {
		name: "Avro's flags for missing columns",
		records: lines{
			goldenGate(null, "I", byID+`"before":null,"after":{"ID":1,"ID_isMissing":false,"A":1,"A_isMissing":false,"B":1,"B_isMissing":false}`),
			goldenGate(null, "U", byID+`"before":null,"after":{"ID":1,"ID_isMissing":false,"A":null,"A_isMissing":true,"B":null,"B_isMissing":false}`),
		},
		live: lines{`{"A":1,"ID":1}`}, columns: "ID:long,A:long,B:long",
	}, {
		name: "the row formatter",
		records: lines{
			goldenGate(null, "I", byID+`"ID":1,"A":1,"B":1`), goldenGate(null, "I", byID+`"ID":2`), goldenGate(null, "U", byID+`"ID":1,"B":2`),
			goldenGate(null, "D", byID+`"ID":2`),
		},
		live: lines{`{"A":1,"B":2,"ID":1}`},
	}})
}

// dms returns the line for a data record of the table lib.loans. more follows the field data.
func dms(key, keyType, operation, data, more string) string {
	return fmt.Sprintf(`%s => {"data":%s,%s"metadata":{"timestamp":"2026-01-01T00:00:00.000000Z","record-type":"data","operation":%q,`+
		`"partition-key-type":%q,"schema-name":"lib","table-name":"loans"}}`, key, data, more, operation, keyType)
}

func dmsControl(operation, table string) string {
	return fmt.Sprintf(`task-1 => {"control":{},"metadata":{"timestamp":"2026-01-01T00:00:00.000000Z","record-type":"control",`+
		`"operation":%q,"partition-key-type":"task-id","schema-name":"lib","table-name":%q}}`, operation, table)
}

func TestDMS(t *testing.T) {
	const primary = "primary-key"
	// By default a full load is keyed by primary key, and the changes after it by the table's name.
	byDefault := lines{
		dms("1", primary, "load", `{"id":1,"n":1}`, ""), dms("lib.loans", "schema-table", "insert", `{"id":2,"n":1}`, ""),
		dms("lib.loans", "schema-table", "insert", `{"id":3,"n":1}`, ""), dms("lib.loans", "schema-table", "update", `{"id":4,"n":2}`, ""),
		dms("77", "transaction-id", "delete", `{"id":1}`, ""),
	}
	play(t, []scenario{{
		name: "ops, after control events",
		records: lines{
			dmsControl("create-table", "loans"), dms("0", primary, "load", `{"id":0}`, ""), dmsControl("truncate-table", "loans"),
			dms("1", primary, "insert", `{"id":1,"n":1}`, ""), dms("2", primary, "insert", `{"id":2}`, ""), dmsControl("add-column", "loans"),
			dms("3", primary, "insert", `{"id":3}`, ""), dms("1", primary, "update", `{"id":1,"m":2}`, ""), dmsControl("DropTable", ""),
			dms("2", primary, "delete", `{"id":2}`, ""), "3 => -", dms("1", primary, "merge", `{"id":1}`, ""), dms("1", primary, "insert", "null", ""),
		},
		live: lines{`{"id":1,"m":2}`}, mode: schema.Keyed, rejected: lines{`field "metadata.operation"`, `field "data"`},
	}, {
		name: "a table's name is no key", records: byDefault,
		live:     lines{`{"id":1,"n":1}`, `{"id":2,"n":1}`, `{"id":3,"n":1}`},
		rejected: lines{"partition-key-type is not primary-key", "name the columns of the primary key in key"},
	}, {
		name: "key stands in for it", options: decode.Options{Key: lines{"id"}}, records: byDefault,
		live: lines{`{"id":2,"n":1}`, `{"id":3,"n":1}`, `{"id":4,"n":2}`},
	}, {
		name: "key may name the columns of the record's key", options: decode.Options{Key: lines{"a", "b"}},
		records: lines{
			dms("lib.loans.7.7", primary, "update", `{"b":7,"a":7}`, ""), dms("lib.loans.2.1", primary, "update", `{"b":2,"a":1}`, ""),
			dms("lib.loans.2.1", primary, "delete", `{"b":2,"a":1}`, ""),
		},
		live: lines{`{"a":7,"b":7}`},
	}, {
		name: "without partition-key-type, a key counts if it is made of the row's values",
		records: strings.Split(strings.ReplaceAll(strings.Join(lines{
			dms("lib.loans.1", "", "insert", `{"id":1}`, ""), dms("2", "", "insert", `{"id":2}`, ""), dms("3", "", "insert", `{"id":3}`, ""),
			dms("lib.loans.1", "", "update", `{"id":1,"n":2}`, ""), dms("2", "", "delete", `{"id":2}`, ""),
			dms("lib.loans", "", "delete", `{"id":3}`, ""),
		}, "\n"), `"partition-key-type":"",`, ""), "\n"),
		live: lines{`{"id":3}`, `{"id":1,"n":2}`}, rejected: lines{"names no primary key"},
	}, {
		name: "a before image shows a change of key",
		records: lines{
			dms("lib.loans.1.a", primary, "insert", `{"id":1,"s":"a","n":5}`, ""),
			dms("lib.loans.1.a", primary, "update", `{"id":1,"s":"a","n":1}`, `"before-image":{"n":5},`),
			dms("lib.loans.2.a", primary, "update", `{"id":2,"s":"a","n":1}`, `"before-image":{"id":1,"s":"a"},`),
			dms("lib.loans.1.a", primary, "update", `{"id":1,"s":"a","n":1}`, `"before-image":{"id":2,"n":7},`),
		},
		live: lines{`{"id":2,"n":1,"s":"a"}`}, rejected: lines{"it changes the row's key"},
	}})
}

// changeStream returns an event of the collection club.boats. more is its other fields.
func changeStream(operation, id, more string) string {
	return fmt.Sprintf(`{"_id":{"_data":"82AB"},"operationType":%q,"clusterTime":{"$timestamp":{"t":1767225600,"i":1}},`+
		`"ns":{"db":"club","coll":"boats"},"documentKey":{"_id":%s}%s}`, operation, id, more)
}

func insertDocument(id, fields string) string {
	return changeStream("insert", id, fmt.Sprintf(`,"fullDocument":{"_id":%s%s}`, id, fields))
}

func TestMongoDBConnector(t *testing.T) {
	const token, oid = `{"_id":{"_data":"82AB"}} => `, `{"$oid":"ab"}`
	withSchema := func(operation, more string) string {
		return fmt.Sprintf(`{"_id":"{\"_data\": \"82AB\"}","operationType":%q,"ns":{"db":"club","coll":"boats"},"to":null,`+
			`"documentKey":"{\"_id\": {\"$oid\": \"ab\"}}","clusterTime":"{\"$timestamp\": {\"t\": 1, \"i\": 1}}",%s}`, operation, more)
	}
	play(t, []scenario{{
		name: "ops, under resume tokens",
		records: lines{
			token + changeStream("create", "null", ""), token + insertDocument("0", ""), token + changeStream("drop", "null", ""),
			`{"_id":{"_data":"82AC"},"operationType":"invalidate"}`, token + insertDocument("1", `,"a":1,"b":1`), token + insertDocument("2", ""),
			token + changeStream("replace", "1", `,"fullDocument":{"_id":1,"a":2}`), token + changeStream("delete", `{"$numberLong":"2"}`, ""),
			token + "-", token + changeStream("merge", "1", ""), token + changeStream("replace", "1", ""),
			`{"_id":{"_id":3,"copyingData":true},"operationType":"insert","ns":{"db":"club","coll":"boats"},"documentKey":{"_id":3},"fullDocument":{"_id":3}}`,
		},
		live: lines{`{"_id":1,"a":2}`, `{"_id":3}`}, mode: schema.Keyed, columns: "_id:long,a:long,b:long",
		rejected: lines{`field "operationType"`, `field "fullDocument"`},
	}, {
		name: "an update lists what changed, or has the document",
		records: lines{
			insertDocument("1", `,"l":[1,2,3],"o":{"a":1},"gone":1`), insertDocument("2", `,"gone":1`),
			changeStream("update", "1", `,"fullDocument":null,"updateDescription":{"updatedFields":{"o.at":{"$date":{"$numberLong":"0"}}},`+
				`"removedFields":["gone"],"truncatedArrays":[{"field":"l","newSize":{"$numberInt":"1"}}]}`),
			changeStream("update", "2", `,"fullDocument":{"_id":2,"m":{"$numberDecimal":"1.5"}},"updateDescription":{"updatedFields":{}}`),
			changeStream("update", "3", `,"updateDescription":{"updatedFields":{"a":1}}`),
			changeStream("update", "1", `,"updateDescription":{"updatedFields":{"a.b":1},"disambiguatedPaths":{"a.b":["a.b"]}}`),
		},
		live:     lines{`{"_id":1,"l":[1],"o":{"a":1,"at":"1970-01-01T00:00:00.000000Z"}}`, `{"_id":2,"m":1.5}`},
		rejected: lines{"or set the connector's change.stream.full.document", "a dot in its name"},
	}, {
		name: "an ObjectId is not its digits, and a tombstone may have the documentKey", options: decode.Options{Envelope: "mongodb"},
		records: lines{
			`{"_id":{"$numberLong":"9"}} => -`, insertDocument(oid, `,"n":1`), insertDocument(`"ab"`, `,"n":2`), insertDocument(`"x"`, ""),
			`{"_id":` + oid + `} => -`, `{"_id":"x"} => -`,
		},
		live: lines{`{"_id":"ab","n":2}`}, columns: "_id:string,n:long",
		deleted: lines{`{}`, `{"_id":"ab"}`, `{"_id":"x"}`},
	}, {
		name: "the default schema has documents as text",
		records: lines{
			withSchema("insert", `"fullDocument":"{\"_id\": {\"$oid\": \"ab\"}, \"n\": 1, \"f\": NaN}","updateDescription":null`),
			withSchema("update", `"fullDocument":null,"updateDescription":{"updatedFields":"{\"n\": 2}","removedFields":[]}`),
		},
		live: lines{`{"_id":"ab","f":"NaN","n":2}`},
	}, {
		name: "Connect's JSON converter quotes the event",
		records: lines{
			strconv.Quote(insertDocument("1", "")), strconv.Quote(insertDocument("2", "")),
			`{"schema":{"type":"string","optional":false},"payload":` + strconv.Quote(changeStream("delete", "1", "")) + `}`,
		},
		live: lines{`{"_id":2}`},
	}})
}

// streamRecord returns a record of the table hives, whose key is the number pk. more follows the field Keys.
func streamRecord(name string, pk int, more string) string {
	return fmt.Sprintf(`{"eventID":"e","eventName":%q,"eventSource":"aws:dynamodb","eventSourceARN":`+
		`"arn:aws:dynamodb:eu-west-1:1:table/hives/stream/2026","dynamodb":{"ApproximateCreationDateTime":1767225600.0,`+
		`"Keys":{"pk":{"N":"%d"}}%s,"SequenceNumber":"100"}}`, name, pk, more)
}

func putItem(pk int, attributes string) string {
	return streamRecord("INSERT", pk, fmt.Sprintf(`,"NewImage":{"pk":{"N":"%d"}%s}`, pk, attributes))
}

func TestDynamoDB(t *testing.T) {
	play(t, []scenario{{
		name: "ops, alone and in Records",
		records: lines{
			putItem(1, `,"a":{"S":"x"}`), `{"Records":[` + putItem(2, "") + "," + streamRecord("REMOVE", 2, "") + "," + putItem(3, "") + `]}`,
			`{"Records":[]}`, streamRecord("MODIFY", 1, `,"NewImage":{"pk":{"N":"1.0"},"b":{"S":"y"}},"OldImage":{"pk":{"N":"1"},"a":{"S":"x"}}`),
			streamRecord("MODIFY", 1, ""), streamRecord("TOUCH", 1, ""), `{"Records":[` + putItem(4, "") + `,{}]}`, putItem(5, `,"a":{"N":"x"}`),
		},
		live: lines{`{"pk":3}`, `{"b":"y","pk":1}`}, mode: schema.Keyed,
		rejected: lines{"view type", `field "eventName"`, `field "Records"`, `field "NewImage.a": not a DynamoDB attribute`},
	}, {
		name: "types",
		records: lines{putItem(1, `,"big":{"N":"12345678901234567890123456789012345678"},"cent":{"N":"0.10"},"e":{"N":"1E+2"},`+
			`"b":{"B":"AP8="},"t":{"BOOL":false},"z":{"NULL":true},"m":{"M":{"S":{"S":"s"},"l":{"L":[{"N":"1"},{"NULL":true}]}}},`+
			`"ss":{"SS":["a"]},"ns":{"NS":["1","2.5"]},"bs":{"BS":["AA=="]}`)},
		live: lines{`{"b":"AP8=","big":12345678901234567890123456789012345678,"bs":["AA=="],"cent":0.1,"e":100,"m":{"S":"s","l":[1,null]},` +
			`"ns":[1,2.5],"pk":1,"ss":["a"],"t":false}`},
		columns: "pk:long,big:decimal(38,0),cent:decimal(1,1),e:long,b:binary,t:boolean,m:struct<S:string,l:list<long>>," +
			"ss:list<string>,ns:list<decimal(20,1)>,bs:list<binary>",
	}, {
		name:    "the Java SDK's objects",
		records: lines{`{"eventName":"INSERT","dynamodb":{"keys":{"pk":{"s":"a","n":null}},"newImage":{"pk":{"s":"a","n":null},"n":{"s":null,"n":"2"}}}}`},
		live:    lines{`{"n":2,"pk":"a"}`},
	}, {
		name: "tombstones", options: compacted,
		records: lines{
			`{"pk":{"N":"9"}} => -`, "1 => " + putItem(1, ""), "2 => " + putItem(2, ""), "3 => " + putItem(3, ""), "4 => " + putItem(4, ""),
			"1 => -", `{"pk":{"N":"2"}} => -`, `{"pk":"3"} => -`,
		},
		live: lines{`{"pk":4}`}, columns: "pk:long",
	}, {
		name: "a named envelope may come in a bare list", options: decode.Options{Envelope: "dynamodb"},
		records: lines{"[" + putItem(1, "") + "," + putItem(2, "") + "]", "[" + putItem(3, "") + ",1]"},
		live:    lines{`{"pk":1}`, `{"pk":2}`}, rejected: lines{"not one of the DynamoDB events"},
	}})
}

func TestCockroachDB(t *testing.T) {
	const clock = `"1767225600000000000.0000000001"`
	named := decode.Options{Envelope: "cockroachdb"}
	play(t, []scenario{{
		name: "wrapped", options: named,
		records: lines{
			`{"resolved":` + clock + `}`, `[1, "a"] => {"after":{"id":1,"s":"a"}}`, `[2, "b"] => {"after":{"id":2,"s":"b"},"before":null}`,
			`[3, "c"] => {"after":{"id":3,"s":"c"}}`, `[1,"a"] => {"after":{"id":1,"s":"a","n":1},"before":{"id":1,"s":"a"}}`,
			`[2, "b"] => {"after":null}`, `[3, "c"] => -`, `{"after":null,"before":null,"updated":null,"resolved":` + clock + `}`,
			`{"after":null}`, `[1] => {"after":1}`, `[1] => {"id":1}`,
		},
		live: lines{`{"id":1,"n":1,"s":"a"}`}, mode: schema.Keyed,
		keys:     lines{`[1, "a"]`, `[2, "b"]`, `[3, "c"]`, `[1, "a"]`, `[2, "b"]`, `[3, "c"]`}, // as a lookup will encode them
		rejected: lines{"key_in_value", `field "after"`, "not one of the CockroachDB events"},
	}, {
		name: "its clock gives it away",
		records: lines{
			`{"resolved":` + clock + `}`, `[1] => {"after":{"id":1},"updated":` + clock + `}`, `[2] => {"after":{"id":2}}`, `[1] => {"after":null}`,
		},
		live: lines{`{"id":2}`}, mode: schema.Keyed,
	}, {
		name: "batches",
		records: lines{
			`{"payload":[{"after":{"id":1},"key":[1],"topic":"rooms","updated":` + clock + `},{"after":{"id":2},"key":[2],"topic":"rooms"}],"length":2}`,
			`{"payload":[{"after":null,"key":[1],"topic":"rooms"}],"length":1}`, `{"payload":[{"after":null,"key":[2]},7],"length":2}`,
		},
		live: lines{`{"id":2}`}, rejected: lines{`field "payload"`},
	}, {
		name: "enriched",
		records: lines{
			`{"id":1} => {"after":{"id":1},"op":"c","ts_ns":1,"source":{"origin":"cockroachdb","database_name":"d","table_name":"rooms"}}`,
			`{"id":2} => {"after":{"id":2},"op":"u","ts_ns":1,"source":{"origin":"cockroachdb","database_name":"d","table_name":"rooms"}}`,
			`{"id":1} => {"after":null,"op":"d","ts_ns":1,"source":{"origin":"cockroachdb","database_name":"d","table_name":"rooms"}}`,
		},
		live: lines{`{"id":2}`},
	}, {
		name: "bare messages are plain, but for resolved timestamps", options: compacted,
		records: lines{`{"__crdb__":{"resolved":` + clock + `}}`, `[1] => {"id":1}`}, live: lines{`{"id":1}`},
	}, {
		name: "key may name the array's columns", options: decode.Options{Envelope: "cockroach", Key: lines{"a", "b"}},
		records: lines{
			`[9, "w"] => {"after":null}`, // Kafka no longer has this row's insert.
			`[1, "x"] => {"after":{"b":1,"a":"x"}}`, `[2, "y"] => {"after":{"b":2,"a":"y"}}`, `[3, "z"] => {"after":{"b":3,"a":"z"}}`,
			`[1, "x"] => {"after":null}`, `[3, "z"] => -`,
		},
		live: lines{`{"a":"y","b":2}`}, deleted: lines{`{"a":"x","b":1}`, `{"a":"z","b":3}`},
	}})
}
