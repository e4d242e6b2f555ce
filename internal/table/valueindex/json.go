package valueindex

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// memberReader finds a member of JSON text, and gives it as DuckDB's operator ->> does.
type memberReader struct {
	input   bytes.Buffer
	decoder jsontext.Decoder
	name    []byte

	// text is the member's text if isFound is set. isDoubtful is set if DuckDB may give other text, or fail.
	text                []byte
	isFound, isDoubtful bool
}

// read looks for the member that the steps lead to. Of two members with one name it takes the first, as DuckDB does.
func (r *memberReader) read(document []byte, steps []Step) {
	r.isFound, r.isDoubtful = false, false
	r.input = *bytes.NewBuffer(document)
	r.decoder.Reset(&r.input, jsontext.AllowDuplicateNames(true))
	err := r.readValue(steps)
	if err == nil {
		if _, err = r.decoder.ReadToken(); errors.Is(err, io.EOF) {
			return
		}
	}
	r.isFound, r.isDoubtful = false, true // DuckDB accepts some text that is not JSON
}

func (r *memberReader) readValue(steps []Step) error {
	if len(steps) == 0 {
		return r.readMember()
	}
	if r.decoder.PeekKind() != '{' {
		_, err := r.decoder.ReadValue()
		return err
	}
	_, err := r.decoder.ReadToken()
	wasFound := false
	for err == nil && r.decoder.PeekKind() != '}' {
		var quoted jsontext.Value
		if quoted, err = r.decoder.ReadValue(); err != nil {
			return err
		}
		r.name, _ = jsontext.AppendUnquote(r.name[:0], quoted) // the decoder has checked it
		if !wasFound && string(r.name) == steps[0].Name {
			wasFound = true
			err = r.readValue(steps[1:])
		} else {
			_, err = r.decoder.ReadValue()
		}
	}
	if err == nil {
		_, err = r.decoder.ReadToken()
	}
	return err
}

func (r *memberReader) readMember() error {
	raw, err := r.decoder.ReadValue()
	if err != nil || raw.Kind() == 'n' {
		return err
	}
	r.isFound = true
	r.text = append(r.text[:0], raw...)
	switch raw.Kind() {
	case '"':
		r.text, err = jsontext.AppendUnquote(r.text[:0], raw)
	case '0':
		r.isDoubtful = !isPrintedAsWritten(raw)
	case '{', '[':
		r.isDoubtful = true
		err = (*jsontext.Value)(&r.text).Compact()
	}
	return err
}

// isPrintedAsWritten reports whether DuckDB is sure to give a number's own text. It keeps an integer's digits, and
// prints any other number as the shortest text of a double, with an exponent if that is below a millionth.
func isPrintedAsWritten(number []byte) bool {
	const doubleDigits = 15
	digits := bytes.TrimPrefix(number, []byte("-"))
	whole, fraction, hasFraction := bytes.Cut(digits, []byte("."))
	switch {
	case bytes.ContainsAny(number, "eE"):
		return false
	case !hasFraction:
		return string(number) != "-0"
	default:
		isPadded := len(fraction) > 1 && fraction[len(fraction)-1] == '0'
		return !isPadded && len(whole)+len(fraction) <= doubleDigits && !bytes.HasPrefix(digits, []byte("0.000000"))
	}
}
