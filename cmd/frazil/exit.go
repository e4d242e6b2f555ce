package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/kafka"
)

// Exit codes. Scripts rely on 1 for any failure, so the last three are given only on request.
const (
	exitFailure   = 1
	exitUsage     = 2
	exitUnhealthy = 3

	exitUnavailable = 4
	exitDenied      = 5
	exitNotFound    = 6
)

// exitError is an error with an exit code that is always given, as exitUsage and exitUnhealthy are.
type exitError struct {
	code int
	error
}

func (e exitError) Unwrap() error { return e.error }

func exitCode(err error, detailed bool) int {
	if coded, ok := errors.AsType[exitError](err); ok {
		return coded.code
	}
	if !detailed {
		return exitFailure
	}
	switch failure.KindOf(err) {
	case failure.Unavailable:
		return exitUnavailable
	case failure.Unauthenticated, failure.Forbidden:
		return exitDenied
	case failure.NotFound:
		return exitNotFound
	default:
		return exitFailure
	}
}

// withKafkaKind gives a kind to the error of a command that reads Kafka itself, in place of any that it had.
// Kafka's errors have none of their own: a gateway must not blame its client for a missing topic or ACL.
func withKafkaKind(err error) error {
	kind := failure.Internal
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kafka.ErrUnreachable):
		kind = failure.Unavailable
	case errors.Is(err, kafka.ErrDenied):
		kind = failure.Forbidden
	case errors.Is(err, kafka.ErrNoTopic):
		kind = failure.NotFound
	}
	return failure.New(kind, err.Error())
}

// multilineError is an error whose lines must not be joined, such as one that points into a query.
type multilineError struct{ error }

func (e multilineError) Unwrap() error { return e.error }

func exit(code int, err error) {
	message := err.Error()
	if _, ok := errors.AsType[multilineError](err); !ok {
		message = strings.ReplaceAll(message, "\n", "; ")
	}
	fmt.Fprintln(os.Stderr, "frazil:", escapeControlsInLines(message))
	os.Exit(code)
}
