// Package failure sorts errors into a few kinds, by what the caller should do next.
// Each protocol turns a kind into a status code of its own, and needs to know no other error.
package failure

import (
	"errors"
	"fmt"
)

// Kind says what the caller should do about an error. Use KindOf to choose between kinds, and
// errors.Is(err, kind) to ask about one.
type Kind uint8

// The kinds, in the order in which KindOf prefers them.
const (
	// Internal is every error without a kind. There is nothing that the caller can do but report it.
	Internal Kind = iota
	// Refused means that the request does not apply as things stand. The message says what to change first.
	Refused
	// Invalid means that the request is wrong, and must be changed.
	Invalid
	// Unauthenticated means that the caller must sign in, or renew its credential.
	Unauthenticated
	// Forbidden means that the caller needs a grant, or asks for what nobody may do.
	Forbidden
	// NotFound means that the caller must ask for another name.
	NotFound
	// Gone means that the snapshot is outside the table's history, so the caller must start from another.
	Gone
	// Unavailable means that the same request may succeed later.
	Unavailable
)

var kindNames = [...]string{
	Internal: "internal", Refused: "refused", Invalid: "invalid", Unauthenticated: "unauthenticated",
	Forbidden: "forbidden", NotFound: "not found", Gone: "gone", Unavailable: "unavailable",
}

// Error makes a kind a target for errors.Is. An error type gives itself a kind by unwrapping to one.
func (k Kind) Error() string { return kindNames[k] }

type kindError struct {
	kind Kind
	error
}

func (e *kindError) Unwrap() error { return e.error }

func (e *kindError) Is(target error) bool { return target == error(e.kind) }

// New returns an error of the kind.
func New(kind Kind, message string) error { return &kindError{kind, errors.New(message)} }

// Errorf is fmt.Errorf for an error of the kind.
func Errorf(kind Kind, format string, args ...any) error {
	return &kindError{kind, fmt.Errorf(format, args...)}
}

// KindOf returns an error's kind. If it wraps several, the one that is declared first wins. Unavailable
// comes last because waiting does not help if, say, a chunk cannot be fetched since its table is not found.
func KindOf(err error) Kind {
	for kind := Refused; kind <= Unavailable; kind++ {
		if errors.Is(err, kind) {
			return kind
		}
	}
	return Internal
}
