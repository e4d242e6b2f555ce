package protobuf

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/logical"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

var (
	errDate = errors.New("a google.type.Date that the calendar does not have")
	errTime = errors.New("a google.type.TimeOfDay that the clock does not have")
)

const confluentDecimal = "confluent.type.Decimal{value bytes, precision uint32, scale int32}"

// conversions are keyed by signature, because any schema may define these names
// anew, and a conversion relies on the fields being as it knows them.
var conversions = map[string]*plan.Conversion{
	"google.protobuf.Timestamp{seconds int64, nanos int32}": {
		Type: schema.Of(schema.Timestamptz), Apply: timestamp,
	},
	"google.type.Date{year int32, month int32, day int32}": {
		Type: schema.Of(schema.Date), Apply: date,
	},
	"google.type.TimeOfDay{hours int32, minutes int32, seconds int32, nanos int32}": {
		Type: schema.Of(schema.String), Apply: timeOfDay,
	},
	"google.type.Decimal{value string}": {Apply: decimalText},

	confluentDecimal: logical.ScaledDecimal(0, 0),
}

// unsigned makes a decimal of a uint64, because half of them are beyond a long.
var unsigned = &plan.Conversion{Type: schema.DecimalOf(20, 0), Apply: func(v column.Value, _ *plan.Scratch) error {
	v[0] = column.Decimal(decimal128.FromU64(uint64(v[0].Int)), 20, 0)
	return nil
}}

var null = &plan.Conversion{Apply: func(v column.Value, _ *plan.Scratch) error {
	v[0] = column.Node{}
	return nil
}}

// wellKnown returns the conversion for a message that stands for a simpler value, or nil.
func wellKnown(d protoreflect.MessageDescriptor, s *shape) *plan.Conversion {
	switch {
	case isJSON(d):
		return &plan.Conversion{Apply: unwrap}
	case isWrapper(d):
		t := schema.Of(s.Parts[0].Kind)
		if inner := s.Parts[0].Conversion; inner != nil {
			t = inner.Type
		}
		return &plan.Conversion{Type: t, Apply: unwrap}
	case d.Name() == "VariableScaleDecimal": // Confluent's converter drops the package
		return logical.Connect(s, logical.Name{Name: logical.VariableDecimalName})
	default:
		return conversions[signature(d)]
	}
}

// signature describes a message whose fields are all plain, and is "" for any other.
func signature(d protoreflect.MessageDescriptor) string {
	const mostFields = 4
	var fields []string
	for i := range d.Fields().Len() {
		fd := d.Fields().Get(i)
		if i >= mostFields || fd.HasPresence() || fd.Cardinality() == protoreflect.Repeated {
			return ""
		}
		fields = append(fields, fmt.Sprintf("%s %s", fd.Name(), fd.Kind()))
	}
	return fmt.Sprintf("%s{%s}", d.FullName(), strings.Join(fields, ", "))
}

// isWrapper reports whether d is Int32Value, StringValue or their like.
func isWrapper(d protoreflect.MessageDescriptor) bool {
	return d.FullName().Parent() == "google.protobuf" && strings.HasSuffix(string(d.Name()), "Value") &&
		d.Fields().Len() == 1 && d.Fields().Get(0).Name() == "value" && signature(d) != ""
}

// isJSON reports whether d is one of the three messages that together hold any JSON.
func isJSON(d protoreflect.Descriptor) bool {
	name := d.FullName()
	return name == "google.protobuf.Struct" || name == "google.protobuf.Value" || name == "google.protobuf.ListValue"
}

// inField returns the shape that a message has as the value of a field.
func inField(fd protoreflect.FieldDescriptor, s *shape) *shape {
	switch d := fd.Message(); {
	case signature(d) == confluentDecimal:
		params := metaOf(fd).params
		precision, _ := strconv.ParseInt(params["precision"], 10, 32) // each is 0 if it is not given
		scale, _ := strconv.ParseInt(params["scale"], 10, 32)
		return withConversion(s, logical.ScaledDecimal(precision, scale))
	case isJSON(fd.Parent()), isJSON(fd.Parent().Parent()):
		return s
	default:
		return asText(d, s)
	}
}

// asText makes text of a message that holds JSON, where it is not within another.
func asText(d protoreflect.MessageDescriptor, s *shape) *shape {
	if !isJSON(d) {
		return s
	}
	apply := func(v column.Value, scratch *plan.Scratch) error {
		if err := unwrap(v, scratch); err != nil {
			return err
		}
		return plan.JSONText.Apply(v.At(0), scratch)
	}
	return withConversion(s, &plan.Conversion{Type: plan.JSONText.Type, Apply: apply})
}

func withConversion(s *shape, c *plan.Conversion) *shape {
	changed := *s
	changed.Conversion = c
	return &changed
}

// unwrap replaces a message with its first field that is not null.
func unwrap(v column.Value, _ *plan.Scratch) error {
	for field := range v.Parts() {
		if field[0].Kind != schema.Null {
			copy(v, field)
			v[0].Name = nil
			return nil
		}
	}
	v[0] = column.Node{}
	return nil
}

func timestamp(v column.Value, _ *plan.Scratch) (err error) {
	v[0], err = logical.Instant(schema.Timestamptz, v[1].Int, v[2].Int)
	return err
}

// date keeps a date without a year, a month or a day, which the type allows, as text.
func date(v column.Value, scratch *plan.Scratch) error {
	year, month, day := int(v[1].Int), int(v[2].Int), int(v[3].Int)
	days, ok := logical.Days(year, month, day)
	switch {
	case min(year, month, day) < 0 || year > 9999 || month > 12 || day > 31:
		return errDate
	case min(year, month, day) == 0:
		v[0] = column.Text(scratch.Keep(fmt.Appendf(scratch.Bytes, "%04d-%02d-%02d", year, month, day)))
	case !ok:
		return errDate
	default:
		v[0] = column.Node{Kind: schema.Date, Int: days}
	}
	return nil
}

func timeOfDay(v column.Value, scratch *plan.Scratch) (err error) {
	hours, minutes, seconds, nanos := v[1].Int, v[2].Int, v[3].Int, v[4].Int
	if min(hours, minutes, seconds, nanos) < 0 || hours > 24 || minutes > 59 || seconds > 60 || nanos >= 1e9 {
		return errTime
	}
	v[0], err = logical.Clock(((hours*60+minutes)*60+seconds)*1e9+nanos, time.Nanosecond, scratch)
	return err
}

var ownDecimal = logical.Decimal(0, 0)

// decimalText reads a google.type.Decimal, where the empty string is 0.
func decimalText(v column.Value, scratch *plan.Scratch) error {
	if v[0] = column.Text(v[1].Bytes); len(v[0].Bytes) == 0 {
		v[0] = column.Decimal(decimal128.Num{}, 1, 0)
		return nil
	}
	return ownDecimal.Apply(v[:1], scratch)
}
