package postgres

import (
	"errors"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/table"
)

// SQLSTATEs, beside those of package query.
const (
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
	notNow             = "57P03"
	snapshotTooOld     = "72000"
	internalError      = "XX000"
)

// errNewColumns has the words and the routine by which drivers know to prepare a statement again.
var errNewColumns = query.Errorf(query.Unsupported, "cached plan must not change result type")

func errorResponse(severity string, err error) *pgproto3.ErrorResponse {
	r := &pgproto3.ErrorResponse{Severity: severity, SeverityUnlocalized: severity, Code: internalError, Message: err.Error()}
	switch fault, faulty := errors.AsType[*query.Error](err); {
	case errors.Is(err, errNewColumns):
		r.Code, r.Routine = fault.Code, "RevalidateCachedQuery"
	case faulty:
		r.Code = fault.Code
	case errors.Is(err, auth.ErrUnauthenticated), errors.Is(err, auth.ErrExpired):
		r.Code = wrongPassword
	case errors.Is(err, auth.ErrForbidden):
		r.Code = forbidden
	case errors.Is(err, table.ErrNoTable):
		r.Code = noTable
	case errors.Is(err, table.ErrNoSnapshot):
		r.Code = snapshotTooOld
	case errors.Is(err, table.ErrNotReady), errors.Is(err, auth.ErrBusy):
		r.Code = notNow
	}
	return r
}

func (c *session) warn(message string) {
	c.wire.Send(&pgproto3.NoticeResponse{Severity: "WARNING", SeverityUnlocalized: "WARNING", Code: warning, Message: message})
}
