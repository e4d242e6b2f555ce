package catalog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/serve/gate"
)

// object is a JSON object of strings, numbers, and lists and objects of those.
type object map[string]any

func (o object) encode() []byte {
	body, _ := json.Marshal(o) // such values always encode
	return body
}

func reply(w http.ResponseWriter, status int, body object) { send(w, status, body.encode()) }

func send(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(body) // the client has gone
}

// fail answers with an error. Clients choose their exception by its type.
func fail(w http.ResponseWriter, status int, typ, message string) {
	reply(w, status, object{"error": object{"message": message, "type": typ, "code": status}})
}

const namespaceHint = "the namespaces are live, log, deleted and rejected"

func noSuchNamespace(w http.ResponseWriter, name string) {
	message := fmt.Sprintf("Namespace does not exist: %q: %s", dotted(name), namespaceHint)
	fail(w, http.StatusNotFound, "NoSuchNamespaceException", message)
}

// dotted formats a namespace as users write it. A path has the unit separator between its levels.
func dotted(namespace string) string { return strings.ReplaceAll(namespace, "\x1f", ".") }

// noSuchTable is the answer for a wrong namespace too. Java asks for a table
// "snapshots" in the namespace "live.t", and only this error makes it look for
// the metadata table of t.
func noSuchTable(w http.ResponseWriter, r request) {
	message := fmt.Sprintf("Table does not exist: %s.%s", dotted(r.PathValue("namespace")), r.PathValue("table"))
	if _, ok := parseNamespace(r.PathValue("namespace")); !ok {
		message += ": " + namespaceHint
	}
	fail(w, http.StatusNotFound, "NoSuchTableException", message)
}

// failLoad answers a loadTable request that failed.
func failLoad(w http.ResponseWriter, name string, err error) {
	switch {
	case errors.Is(err, failure.NotFound):
		fail(w, http.StatusNotFound, "NoSuchTableException", fmt.Sprintf("Table does not exist: %s (%v)", name, err))
	case errors.Is(err, failure.Unavailable), errors.Is(err, failure.Gone): // the next request gets a newer snapshot
		w.Header().Set("Retry-After", "1")
		fail(w, http.StatusServiceUnavailable, exceptions[http.StatusServiceUnavailable], err.Error())
	default:
		fail(w, http.StatusInternalServerError, "InternalServerError", err.Error())
	}
}

var exceptions = map[int]string{
	http.StatusUnauthorized:       "NotAuthorizedException",
	http.StatusForbidden:          "ForbiddenException",
	http.StatusServiceUnavailable: "ServiceUnavailableException",
}

func refuse(w http.ResponseWriter, _ *http.Request, why error) {
	status := gate.Challenge(w, why)
	fail(w, status, cmp.Or(exceptions[status], "BadRequestException"), why.Error())
}

func unknownRoute(w http.ResponseWriter, r *http.Request, _ auth.Caller) error {
	fail(w, http.StatusNotFound, "NotFoundException", "Frazil's catalog has no route "+r.URL.Path)
	return nil
}

func refuseWrite(http.ResponseWriter, *http.Request, auth.Caller) error { return gate.ErrReadOnly }
