package plan

import (
	"errors"
	"fmt"
	"strings"
)

// ErrNotUTF8 reports a string that a column must not hold.
var ErrNotUTF8 = errors.New("text that is not UTF-8")

// Refusal says why a valid record cannot be applied under a table's settings. The table stops before such a record,
// whereas it rejects an invalid one and goes on.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// fieldError is an error and the dotted path of the field that it arose in.
type fieldError struct {
	path  string
	cause error
}

func (e *fieldError) Error() string { return fmt.Sprintf("field %q: %v", e.path, e.cause) }

func (e *fieldError) Unwrap() error { return e.cause }

// In returns err as an error within the named field. Readers call it on their
// way out, so the path costs nothing while all is well.
func In(name []byte, err error) error {
	const maxPathBytes = 200
	path := string(name)
	if inner, ok := errors.AsType[*fieldError](err); ok {
		path, err = path+"."+inner.path, inner.cause
	}
	if len(path) > maxPathBytes {
		path = strings.ToValidUTF8(path[:maxPathBytes], "") + "…"
	}
	return &fieldError{path, err}
}

// Outermost returns the text of err with a field's path cut to its first name.
// Those after it may be the keys of a map, and so a record's contents.
func Outermost(err error) string {
	field, ok := errors.AsType[*fieldError](err)
	if !ok {
		return err.Error()
	}
	name, _, _ := strings.Cut(field.path, ".")
	return strings.Replace(err.Error(), field.Error(), In([]byte(name), field.cause).Error(), 1)
}
