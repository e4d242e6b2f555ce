package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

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

// exitError is an error with an exit code of its own.
type exitError struct {
	code int
	error
}

func (e exitError) Unwrap() error { return e.error }

func exitCode(err error, detailed bool) int {
	switch coded, ok := errors.AsType[exitError](err); {
	case ok && (detailed || coded.code < exitUnavailable):
		return coded.code
	case !detailed:
		return exitFailure
	case errors.Is(err, kafka.ErrUnreachable):
		return exitUnavailable
	case errors.Is(err, kafka.ErrDenied):
		return exitDenied
	case errors.Is(err, kafka.ErrNoTopic):
		return exitNotFound
	default:
		return exitFailure
	}
}

// laidOut is an error whose lines must stay lines, as those that point into a query.
type laidOut struct{ error }

func (e laidOut) Unwrap() error { return e.error }

func exit(code int, err error) {
	message := err.Error()
	if _, ok := errors.AsType[laidOut](err); !ok {
		message = strings.ReplaceAll(message, "\n", "; ")
	}
	fmt.Fprintln(os.Stderr, "frazil:", harmlessLines(message))
	os.Exit(code)
}
