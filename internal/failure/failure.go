// Package failure sorts errors into a few kinds, by what the caller should do next.
// Each protocol turns a kind into a status code of its own, and needs to know no other error.
package failure

import (
	"errors"
	"fmt"
)

// Kind says what the caller should do about an error.
type Kind uint8

const (
	// Internal is every error without a kind. There is nothing that the caller can do but report it.
	Internal Kind = iota
	// Invalid means that the request is wrong, and must be changed.
	Invalid
	// Refused means that the request does not apply as things stand. The message says what to change first.
	Refused
)

type kindError struct {
	kind Kind
	error
}

func (e *kindError) Unwrap() error { return e.error }

// New returns an error of the kind.
func New(kind Kind, message string) error { return &kindError{kind, errors.New(message)} }

// Errorf is fmt.Errorf for an error of the kind.
func Errorf(kind Kind, format string, args ...any) error {
	return &kindError{kind, fmt.Errorf(format, args...)}
}

// KindOf returns the kind of the outermost error in err's chain that has one.
func KindOf(err error) Kind {
	if found, ok := errors.AsType[*kindError](err); ok {
		return found.kind
	}
	return Internal
}
