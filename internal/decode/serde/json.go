package serde

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/connect"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/plan"
)

var errTombstoneAmongLines = errors.New("a null payload deletes the record's key, and so must be its only value")

// decodeWrapper appends the values in JSON text: usually one, or else one for each line. They may be in Connect's
// wrapper, as far as the record's format allows.
func (r *ValueReader) decodeWrapper(dst column.Value, data []byte) (column.Value, error) {
	format, meter := r.Format, r.scratch.Meter
	out, err := r.decodeLine(dst, data)
	if err == nil || r.scratch.Exceeded() {
		return out, err
	}
	// Only a record that is not one value pays for the search for several.
	if _, rest := json.CutLine(data); rest == nil {
		return dst, withFormatHint(err)
	}
	r.scratch.Meter = meter
	return r.decodeLines(dst, data, format)
}

// decodeLine appends one value. A null in Connect's wrapper is a tombstone.
func (r *ValueReader) decodeLine(dst column.Value, data []byte) (column.Value, error) {
	if r.Format != formatJSON {
		p, payload := r.wrappers.Unwrap(data, &r.scratch.Meter)
		switch {
		case payload == nil && r.Format == connect.Format:
			return dst, errNotWrapper
		case payload == nil:
		case string(payload) == "null":
			r.Tombstone = true
			return dst, nil
		case p != nil:
			return r.decodeBy(p, dst, payload)
		default:
			data = payload
		}
	}
	r.Format = formatJSON
	return json.Append(dst, data, r.scratch)
}

// decodeLines appends several values, each of the format if that is set. If one is bad, the whole record is.
func (r *ValueReader) decodeLines(dst column.Value, data []byte, format string) (_ column.Value, err error) {
	var shared *plan.Plan
	for rest := data; rest != nil; {
		start := len(data) - len(rest)
		var line []byte
		line, rest = json.CutLine(rest)
		r.Format, r.Plan = format, nil
		dst, err = r.decodeLine(dst, line)
		if r.Tombstone {
			err = errTombstoneAmongLines
		}
		if err != nil {
			return dst, inLine(data, start, err)
		}
		if start == 0 {
			shared = r.Plan
		} else if shared != r.Plan {
			shared = nil // No one schema declares all the rows, so their values alone give the types.
		}
	}
	r.Plan = shared
	return dst, nil
}

// inLine adds the line number to an error about the value that starts at the offset in data.
func inLine(data []byte, offset int, err error) error {
	if offset == 0 {
		return withFormatHint(err)
	}
	if syntax, ok := errors.AsType[*json.Error](err); ok {
		syntax.Offset += offset
	}
	return fmt.Errorf("line %d of the record: %w", 1+bytes.Count(data[:offset], []byte("\n")), err)
}

func withFormatHint(err error) error {
	if syntax, ok := errors.AsType[*json.Error](err); ok && !syntax.TooDeep {
		return fmt.Errorf("%w; if the values are not JSON, set format: text or format: bytes for this table", err)
	}
	return err
}
