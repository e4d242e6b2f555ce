package workload

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
)

// Format is how records are written.
type Format string

// The formats. A key is a record with the one field id.
const (
	JSON     Format = "json"
	Debezium Format = "debezium" // the Postgres connector's envelope, as JSON without a schema
	Avro     Format = "avro"     // in Confluent's framing
	CSV      Format = "csv"      // for loading a database, and so without deletes
)

// The ids under which a registry must hold the results of AvroSchemas.
const (
	KeySchemaID   = 1
	ValueSchemaID = 2
)

// AvroSchemas returns the schemas of the key and of the value.
func (w Workload) AvroSchemas() (key, value string) {
	record := func(name string, columns []Column) string {
		fields, _ := json.Marshal(columns) // they hold only strings
		return fmt.Sprintf(`{"type":"record","name":%q,"fields":%s}`, name, fields)
	}
	return record("Key", orderColumns[:1]), record("Order", w.Schema())
}

func (w Workload) encode(r *row, deletes bool) (key, value []byte) {
	key = make([]byte, 0, 20)
	if w.Format == Avro {
		key = r.appendAvro(key, KeySchemaID, 1)
	} else {
		key = r.appendJSON(key, 1)
	}
	size := 28 * w.Columns
	switch {
	case w.Format == Debezium:
		value = w.appendEvent(make([]byte, 0, size+320), r, deletes)
	case deletes:
	case w.Format == CSV:
		value = r.appendCSV(make([]byte, 0, size), w.Columns)
	case w.Format == Avro:
		value = r.appendAvro(make([]byte, 0, size/2), ValueSchemaID, w.Columns)
	default:
		value = r.appendJSON(make([]byte, 0, size), w.Columns)
	}
	return key, value
}

func (r *row) appendJSON(b []byte, columns int) []byte {
	separator := byte('{')
	for c := range columns {
		v := r.value(c)
		if c == noteColumn && r.keepsNote {
			if !r.hasPlaceholder {
				continue
			}
			v.text = append(v.text[:0], "__debezium_unavailable_value"...)
		}
		b = append(appendName(append(b, separator, '"'), c, r.shops > 0), '"', ':')
		separator = ','
		switch v.kind {
		case String:
			b = append(v.appendText(append(b, '"')), '"')
		case Double:
			b = appendHundredths(b, v.number)
		default:
			b = v.appendText(b)
		}
	}
	return append(b, '}')
}

func appendHundredths(b []byte, n int64) []byte {
	return append(strconv.AppendInt(b, n/100, 10), '.', byte('0'+n/10%10), byte('0'+n%10))
}

// appendCSV quotes nothing, since no value has a comma or a quote.
func (r *row) appendCSV(b []byte, columns int) []byte {
	for c := range columns {
		if c > 0 {
			b = append(b, ',')
		}
		if v := r.value(c); v.kind == Double {
			b = appendHundredths(b, v.number)
		} else {
			b = v.appendText(b)
		}
	}
	return b
}

func (r *row) appendAvro(b []byte, schemaID uint32, columns int) []byte {
	b = binary.BigEndian.AppendUint32(append(b, 0), schemaID)
	for c := range columns {
		switch v := r.value(c); v.kind {
		case String:
			b = append(binary.AppendVarint(b, int64(len(v.text))), v.text...)
		case Double:
			b = binary.LittleEndian.AppendUint64(b, math.Float64bits(float64(v.number)/100))
		case Boolean:
			b = append(b, byte(v.number))
		default:
			b = binary.AppendVarint(b, v.number)
		}
	}
	return b
}

// appendEvent writes what a table with the default replica identity gives: no
// before in an update, and only the key in a delete.
func (w Workload) appendEvent(b []byte, r *row, deletes bool) []byte {
	op := "u"
	if deletes {
		op = "d"
		b = append(r.appendJSON(append(b, `{"before":`...), 1), `,"after":null`...)
	} else {
		if r.number < w.Keys {
			op = "c"
		}
		b = r.appendJSON(append(b, `{"before":null,"after":`...), w.Columns)
	}
	return fmt.Appendf(b, `,"source":{"version":"3.7.1.Final","connector":"postgresql","name":"shop","ts_ms":%d,`+
		`"snapshot":"false","db":"shop","sequence":null,"schema":"public","table":"orders","txId":%d,"lsn":%d,"xmin":null},`+
		`"transaction":null,"op":%q,"ts_ms":%d}`, r.millis(), 700+r.number, 24_000_000+312*r.number, op, r.millis()+40)
}
