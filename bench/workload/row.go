package workload

import (
	"math/rand/v2"
	"strconv"
)

// Type is a column's type, by its name in Avro and Iceberg.
type Type string

// The types.
const (
	Long    Type = "long"
	Double  Type = "double"
	Boolean Type = "boolean"
	String  Type = "string"
)

// Column is a column of the table. The first is its key.
type Column struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
}

const (
	noteColumn = 11
	shopColumn = 12

	// These are the mean sizes of a grouped workload's groups.
	rowsPerCustomer = 10
	rowsPerShop     = 1000
)

var orderColumns = []Column{
	{"id", Long}, {"customer_id", Long}, {"status", String}, {"total", Double},
	{"quantity", Long}, {"gift", Boolean}, {"city", String}, {"sku", String},
	{"weight", Double}, {"updated_at", Long}, {"email", String}, {"note", String},
}

var (
	extraTypes = []Type{Long, String, Double, Boolean}
	statuses   = []string{"placed", "paid", "packed", "shipped", "delivered", "returned"}
	cities     = []string{
		"Rotterdam", "Lisbon", "Osaka", "Nairobi", "Montréal", "Valparaíso", "Leeds", "Gdańsk",
		"Adelaide", "Chennai", "Denver", "Bergen", "Marseille", "Recife", "Da Nang", "Tallinn",
	}
	words = []string{
		"leave", "with", "the", "neighbour", "ring", "twice", "fragile", "side", "door", "call", "before",
		"noon", "after", "five", "gate", "code", "back", "porch", "do", "not", "bend", "reception", "floor",
	}
)

// Schema lists the columns.
func (w Workload) Schema() []Column {
	columns := make([]Column, w.Columns)
	for c := range columns {
		columns[c] = Column{string(appendName(nil, c, w.Grouped)), columnType(c)}
	}
	return columns
}

func appendName(b []byte, c int, grouped bool) []byte {
	if grouped && c == shopColumn {
		return append(b, "shop_id"...)
	}
	if c < len(orderColumns) {
		return append(b, orderColumns[c].Name...)
	}
	return strconv.AppendInt(append(b, "field_"...), int64(c), 10)
}

func columnType(c int) Type {
	if c < len(orderColumns) {
		return orderColumns[c].Type
	}
	return extraTypes[c%len(extraTypes)]
}

// value is one cell. A double counts hundredths, and a boolean is 0 or 1.
type value struct {
	kind   Type
	number int64
	text   []byte // needs no escapes in JSON, and lasts until the next value
}

func (v value) appendText(b []byte) []byte {
	switch v.kind {
	case String:
		return append(b, v.text...)
	case Boolean:
		return strconv.AppendBool(b, v.number == 1)
	}
	return strconv.AppendInt(b, v.number, 10)
}

// row gives the values of one record, which must be asked for in order.
type row struct {
	number, id int
	random     rand.PCG
	scratch    [96]byte
	// keepsNote is set if the record leaves its note out, or has a placeholder for it.
	keepsNote, hasPlaceholder bool
	// These count a grouped workload's groups, and are zero in any other.
	customers, shops int
}

func (r *row) below(n int) int64 { return int64(r.random.Uint64() % uint64(n)) }

func (r *row) pick(from []string) string { return from[r.below(len(from))] }

func (r *row) millis() int64 { return 1769860800000 + int64(r.number) }

func (r *row) value(c int) value {
	v := value{kind: columnType(c), text: r.scratch[:0]}
	customer := int64(r.id) * 7919 % 250_007
	name := ""
	if c < len(orderColumns) {
		name = orderColumns[c].Name
	} else if c == shopColumn && r.shops > 0 {
		name = "shop_id"
	}
	switch name {
	case "id":
		v.number = int64(r.id)
	case "customer_id":
		v.number = customer
		if r.customers > 0 {
			v.number = r.below(r.customers)
		}
	case "shop_id":
		v.number = r.below(r.shops)
	case "status":
		v.text = append(v.text, r.pick(statuses)...)
	case "quantity":
		v.number = 1 + r.below(12)
	case "sku":
		v.text = strconv.AppendInt(append(v.text, "SKU-"...), 100_000+r.below(20_000), 10)
	case "updated_at":
		v.number = r.millis()
	case "email":
		v.text = append(strconv.AppendInt(append(v.text, "customer-"...), customer, 10), "@example.com"...)
	case "note":
		v.text = append(v.text, r.pick(words)...)
		for range 7 + r.below(5) {
			v.text = append(append(v.text, ' '), r.pick(words)...)
		}
	default:
		switch v.kind {
		case String:
			v.text = append(v.text, r.pick(cities)...)
		case Boolean:
			v.number = r.below(8) / 7
		default:
			v.number = r.below(50_000)
		}
	}
	return v
}
