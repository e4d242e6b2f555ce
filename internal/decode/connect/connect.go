// Package connect reads what Kafka Connect's JsonConverter writes with schemas
// enabled: {"schema": …, "payload": …}, the whole schema in every record.
package connect

import (
	"bytes"
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/plan"
)

// Format is the name of the format in settings.
const Format = "connect"

// The bounds of the cache. A topic has a handful of schemas, so a cache that
// fills is simply emptied.
const (
	maxPlans       = 1024
	maxSchemaBytes = 16 << 20
)

// Plans finds the plan of each record, by the bytes of its schema. The zero value is ready to use, and it is safe
// for concurrent use.
type Plans struct {
	// MaxBytes bounds the text of the schemas that are kept, if it is less than the default.
	MaxBytes int

	// recent are tried first, as prefixes. The schema is most of a record, and
	// comparing it is many times quicker than finding where it ends.
	recent [4]atomic.Pointer[compiled]

	mu         sync.Mutex
	known      map[string]*compiled
	bytes      int
	nextRecent int
}

// compiled is a schema's JSON object and its plan.
type compiled struct {
	text []byte
	plan *plan.Plan
}

// Unwrap returns the payload of a wrapper, and the plan that reads it.
//
// The payload is nil if data is not a wrapper: an object of just a payload and
// a schema, which is Connect's or null. The plan is nil if the schema is null,
// and the payload is then plain JSON. A null payload is the text null.
// A schema that is too large to compile within the meter's limit exhausts it.
func (c *Plans) Unwrap(data []byte, meter *plan.Meter) (p *plan.Plan, payload []byte) {
	var schema []byte
	rest := data[json.Start(data):]
	if len(rest) > 2 && rest[1] == '"' && rest[2] != 's' && rest[2] != 'p' {
		return nil, nil // as nearly all plain JSON does
	}
	for _, opener := range [...]string{"{", ","} {
		var ok bool
		if rest, ok = cut(rest, opener); !ok {
			return nil, nil
		}
		if value, ok := cutName(rest, `"schema"`); ok {
			p, schema, rest = c.cutSchema(value)
		} else if value, ok := cutName(rest, `"payload"`); ok {
			payload, rest = cutValue(value)
		} else {
			return nil, nil
		}
	}
	if rest, ok := cut(rest, "}"); !ok || len(rest) > 0 || schema == nil || payload == nil {
		return nil, nil
	}
	if p == nil && string(schema) != "null" {
		if p = c.find(schema, meter); p == nil {
			return nil, nil
		}
	}
	return p, payload
}

// cutSchema is cutValue, and also returns the plan of a schema that is recent.
func (c *Plans) cutSchema(data []byte) (p *plan.Plan, schema, rest []byte) {
	for i := range c.recent {
		if known := c.recent[i].Load(); known != nil && bytes.HasPrefix(data, known.text) {
			return known.plan, known.text, trimSpace(data[len(known.text):])
		}
	}
	schema, rest = cutValue(data)
	return nil, schema, rest
}

// find returns the plan of a schema, or nil if the text is not a schema.
func (c *Plans) find(text []byte, meter *plan.Meter) *plan.Plan {
	c.mu.Lock()
	found := c.known[string(text)]
	c.mu.Unlock()
	if found == nil {
		// The schema is metered apart from the record, whose outcome must not depend on what is cached.
		const shapesPerValue = 4
		scratch := &plan.Scratch{MaxDepth: plan.MaxSchemaDepth, Meter: *meter}
		scratch.ValueBytes *= shapesPerValue
		scratch.Reset()
		p, err := compile(text, scratch)
		if scratch.Exceeded() {
			_ = meter.Hold(scratch.Used())
			return nil
		}
		if err != nil {
			return nil
		}
		found = &compiled{bytes.Clone(text), p}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.known[string(text)] == nil {
		maxBytes := min(cmp.Or(c.MaxBytes, maxSchemaBytes), maxSchemaBytes)
		if c.known == nil || len(c.known) >= maxPlans || c.bytes+len(text) > maxBytes {
			c.known, c.bytes = map[string]*compiled{}, 0
		}
		c.known[string(text)] = found
		c.bytes += len(text)
	}
	c.nextRecent = (c.nextRecent + 1) % len(c.recent)
	c.recent[c.nextRecent].Store(found)
	return found.plan
}

// Each cut function also drops the white space after what it cuts.

func cut(data []byte, token string) (rest []byte, ok bool) {
	if len(data) < len(token) || string(data[:len(token)]) != token {
		return nil, false
	}
	return trimSpace(data[len(token):]), true
}

func cutName(data []byte, quoted string) (rest []byte, ok bool) {
	rest, _ = cut(data, quoted)
	return cut(rest, ":")
}

func cutValue(data []byte) (value, rest []byte) {
	n, err := json.Skip(data)
	if err != nil {
		return nil, nil
	}
	return data[:n:n], trimSpace(data[n:])
}

func trimSpace(data []byte) []byte {
	for len(data) > 0 && (data[0] == ' ' || data[0] == '\n' || data[0] == '\t' || data[0] == '\r') {
		data = data[1:]
	}
	return data
}
