package envelope

import (
	"bytes"
	"encoding/base64"
	"errors"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/logical"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// dynamoDB reads the records of DynamoDB Streams and of its Kinesis streams, alone or listed in Records.
// Each attribute is an object that names its type, as {"N": "1.5"} does. The Java SDK's
// objects have the same names in lower case, and a null for every type but their own.
type dynamoDB struct{}

var (
	errDynamoName  = errors.New(`field "eventName": a DynamoDB event's name must be INSERT, MODIFY or REMOVE`)
	errDynamoImage = errors.New(`field "dynamodb.NewImage": a DynamoDB insert or modify must have the new item; ` +
		"set the stream's view type to NEW_IMAGE or NEW_AND_OLD_IMAGES")
	errDynamoRecord = errors.New(`field "Records": one of them is not a record of a DynamoDB stream`)
	errAttribute    = errors.New("not a DynamoDB attribute: an object that names its type, with a value of that type")
)

var (
	keysName, timeName         = []byte("Keys"), []byte("ApproximateCreationDateTime")
	newImageName, oldImageName = []byte("NewImage"), []byte("OldImage")
)

func (d dynamoDB) read(r *Reader, v column.Value, expected bool) (bool, error) {
	if d.isRecord(v) {
		return true, d.addRecord(r, v)
	}
	records := field(v, "Records")
	switch {
	case !is(records, schema.List):
		return false, nil
	case len(records) == 1:
		return expected, nil
	case !d.isRecord(records.At(1)):
		return false, nil
	}
	for record := range records.Parts() {
		if !d.isRecord(record) {
			return true, errDynamoRecord
		}
		if err := d.addRecord(r, record); err != nil {
			return true, err
		}
	}
	return true, nil
}

func (dynamoDB) isRecord(v column.Value) bool {
	keys := fieldInAnyCase(field(v, "dynamodb"), keysName)
	isAttribute := func(n column.Node) bool { return n.Kind == schema.Struct }
	return hasText(v, "eventName") && keys != nil && !is(keys, schema.List) && slices.ContainsFunc(keys[1:], isAttribute)
}

func (d dynamoDB) addRecord(r *Reader, v column.Value) (err error) {
	e := Event{Envelope: DynamoDB, Rebuilt: true, OldRow: OldRowWhole, SharesTopic: true}
	switch string(r.normalize(text(v, "eventName"))) {
	case "insert":
		e.Op = Create
	case "modify":
		e.Op = Update
	case "remove":
		e.Op = Delete
	default:
		return errDynamoName
	}
	change := field(v, "dynamodb")
	e.Key, err = d.item(r, fieldInAnyCase(change, keysName))
	if err != nil {
		return err
	}
	e.Before, err = d.item(r, fieldInAnyCase(change, oldImageName))
	if err != nil {
		return err
	}
	e.After, err = d.item(r, fieldInAnyCase(change, newImageName))
	if err != nil {
		return err
	}
	if e.After == nil && e.Op != Delete {
		return errDynamoImage
	}
	o := origin{table: text(v, "tableName"), millis: millisOf(fieldInAnyCase(change, timeName))}
	if _, rest, ok := bytes.Cut(text(v, "eventSourceARN"), []byte(":table/")); ok && o.table == nil {
		o.table, _, _ = bytes.Cut(rest, []byte("/"))
	}
	e.Source = r.source(o, change)
	return r.add(e)
}

// item returns the struct of the attributes' values, or nil for nil.
func (d dynamoDB) item(r *Reader, attributes column.Value) (column.Value, error) {
	if attributes == nil {
		return nil, nil
	}
	start := len(r.nodes)
	if err := d.putItem(r, attributes[0].Name, attributes); err != nil {
		r.nodes = r.nodes[:start]
		return nil, plan.In(attributes[0].Name, err)
	}
	return r.finish(start), nil
}

func (d dynamoDB) putItem(r *Reader, name []byte, attributes column.Value) error {
	isMap := attributes[0].Kind == schema.Map
	if attributes[0].Kind != schema.Struct && !isMap {
		return errAttribute
	}
	start := r.open()
	r.nodes[start].Name = name
	for i := 1; i < len(attributes); i += len(attributes.At(i)) {
		name := attributes[i].Name
		if isMap {
			name = attributes[i].Bytes
			i += len(attributes.At(i))
		}
		if err := d.putAttribute(r, name, attributes.At(i)); err != nil {
			return plan.In(name, err)
		}
	}
	r.nodes.Close(start)
	return nil
}

func (d dynamoDB) putAttribute(r *Reader, name []byte, attribute column.Value) error {
	var v column.Value
	for i := 1; i < len(attribute) && v == nil && attribute[0].Kind == schema.Struct; i += len(attribute.At(i)) {
		v = present(attribute.At(i))
	}
	if v == nil {
		return errAttribute
	}
	switch tag := string(r.normalize(v[0].Name)); {
	case tag == "null":
		r.putLeaf(name, column.Node{})
		return nil
	case tag == "bool" && is(v, schema.Bool):
		r.put(name, v)
		return nil
	case tag == "m":
		return d.putItem(r, name, v)
	case tag == "s", tag == "n", tag == "b":
		return d.putScalar(r, name, tag[0], v)
	case is(v, schema.List) && (tag == "l" || tag == "ss" || tag == "ns" || tag == "bs"):
		return d.putList(r, name, tag[0], v)
	default:
		return errAttribute
	}
}

// putList puts a list of attributes if tag is 'l', and else a set of scalars of that type.
func (d dynamoDB) putList(r *Reader, name []byte, tag byte, list column.Value) (err error) {
	start := len(r.nodes)
	r.putLeaf(name, column.Node{Kind: schema.List})
	for element := range list.Parts() {
		if tag == 'l' {
			err = d.putAttribute(r, nil, element)
		} else {
			err = d.putScalar(r, nil, tag, element)
		}
		if err != nil {
			return err
		}
	}
	r.nodes.Close(start)
	return nil
}

// putScalar puts a string, a number or a binary. A number is a long if it can be, and else exactly a decimal.
func (dynamoDB) putScalar(r *Reader, name []byte, tag byte, v column.Value) error {
	n, ok := v[0], v[0].Kind == schema.String
	switch {
	case tag == 'n':
		n, ok = integer(v[0].Bytes, schema.Long)
		if !ok {
			n, ok = logical.ParseDecimal(v[0].Bytes, r.Scratch)
		}
		if n.Kind == schema.Decimal && n.Scale == 0 && n.High == n.Int>>63 {
			n = column.Node{Kind: schema.Long, Int: n.Int}
		}
	case tag == 'b' && ok:
		grown, err := base64.StdEncoding.AppendDecode(r.Scratch.Bytes, n.Bytes)
		n, ok = column.Node{Kind: schema.Binary, Bytes: r.Scratch.Keep(grown)}, err == nil
	case tag == 'b':
		ok = n.Kind == schema.Binary
	}
	if !ok {
		return errAttribute
	}
	r.putLeaf(name, n)
	return nil
}

// readKey reads a record's key that is the Keys of its event.
func (d dynamoDB) readKey(r *Reader, e *Event) bool {
	if len(r.KeyFields) < 3 {
		return false
	}
	e.Key, _ = d.item(r, r.KeyFields) // Any other key gives nil.
	return e.Key != nil
}
