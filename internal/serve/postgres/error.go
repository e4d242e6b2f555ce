package postgres

import (
	"errors"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/query"
)

// SQLSTATEs, beside those of package query.
const (
	success            = "00000"
	warning            = "01000"
	protocolViolation  = "08P01"
	noStatement        = "26000"
	notAuthorized      = "28000"
	wrongPassword      = "28P01"
	noPortal           = "34000"
	forbidden          = "42501"
	noSetting          = "42704"
	noTable            = "42P01"
	duplicateStatement = "42P05"
	tooManyConnections = "53300"
	terminated         = "57P01"
	cannotConnectNow   = "57P03"
	snapshotTooOld     = "72000"
	internalError      = "XX000"
)

// errNewColumns has the words and the routine by which drivers know to prepare a statement again.
var errNewColumns = query.Errorf(query.Unsupported, "cached plan must not change result type")

var errTerminated = query.Errorf(terminated, "the session was ended by pg_terminate_backend")

func errorResponse(severity string, err error) *pgproto3.ErrorResponse {
	r := &pgproto3.ErrorResponse{
		Severity: severity, SeverityUnlocalized: severity, Code: sqlState(err), Message: err.Error(),
	}
	if errors.Is(err, errNewColumns) {
		r.Routine = "RevalidateCachedQuery"
	}
	return r
}

// sqlState returns a statement's own code, or else the code for the error's kind.
func sqlState(err error) string {
	if fault, ok := errors.AsType[*query.Error](err); ok {
		return fault.Code
	}
	switch failure.KindOf(err) {
	case failure.Unauthenticated:
		return wrongPassword
	case failure.Forbidden:
		return forbidden
	case failure.NotFound:
		return noTable
	case failure.Gone:
		return snapshotTooOld
	case failure.Unavailable:
		return cannotConnectNow
	default:
		return internalError
	}
}
