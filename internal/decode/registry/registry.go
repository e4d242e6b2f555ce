// Package registry is what the clients of all schema registries share: the ways of failing, an HTTP
// client, the compiling of a schema with its references, and a cache that allows for a registry's lag.
// No error of it, or of those clients, holds a password or a token.
package registry

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"
)

var (
	// ErrUnavailable wraps every error that says nothing about the record: the registry cannot be
	// reached, fails, refuses the credentials or is not a registry. The caller must wait and try
	// again. Any other error is a reason to reject the record.
	ErrUnavailable = errors.New("the schema registry is unavailable")
	// ErrNotFound wraps the registry's own answer that it has no such schema.
	ErrNotFound = errors.New("the schema registry does not have it")
)

// IsOutage reports an error that says nothing about the record.
func IsOutage(ctx context.Context, err error) bool {
	return errors.Is(err, ErrUnavailable) || ctx.Err() != nil
}

// IsUnknown reports whether an error says that the registry has no such schema.
func IsUnknown(err error) bool { return errors.Is(err, ErrNotFound) }

// ID is how a record names its schema: by a number, or by a UUID.
type ID struct {
	// Kind is what errors call the id, such as "schema". Ids of different kinds are unrelated.
	Kind   string
	Number int64
	UUID   [16]byte
	IsUUID bool
}

// Text returns the id as a registry's API takes it.
func (id ID) Text() string {
	if !id.IsUUID {
		return strconv.FormatInt(id.Number, 10)
	}
	u := id.UUID
	return fmt.Sprintf("%x-%x-%x-%x-%x", u[:4], u[4:6], u[6:8], u[8:10], u[10:])
}

func (id ID) String() string { return id.Kind + " " + id.Text() }

// Name is an id and the subject that it is asked for under. The same number may mean
// another schema in each of a registry's contexts, and the subject picks the context.
type Name struct {
	Subject string
	ID      ID
}

// Cursor follows the keys or the values of records that have been fetched already. It belongs to
// one goroutine. The next record nearly always has the last one's schema, and then takes no lock.
type Cursor struct {
	// Guessing is set by a caller whose data may only look framed, as binary keys do. Their ids are waited for only
	// until one wait has ended without a schema.
	Guessing bool

	subject   string
	id        ID
	schema    *Schema
	firstMiss time.Time
}

// NewCursor returns a cursor for records whose schemas are by default under the subject.
// That tells the registry in which context to look for their ids. It may be "".
func NewCursor(subject string) *Cursor { return &Cursor{subject: subject} }

// Schema returns the schema that was found last, or nil.
func (c *Cursor) Schema() *Schema { return c.schema }

// At returns the schema that was found last if its id has the kind and the number, and otherwise nil. It saves
// building an ID for most records.
func (c *Cursor) At(kind string, number int64) *Schema {
	if c.id.Number != number || c.id.IsUUID || c.id.Kind != kind {
		return nil
	}
	return c.schema
}

func (c *Cursor) name(id ID) Name {
	if id.IsUUID {
		return Name{ID: id} // A UUID means the same in every context.
	}
	return Name{c.subject, id}
}
