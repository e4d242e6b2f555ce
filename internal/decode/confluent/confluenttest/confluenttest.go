// Package confluenttest is a stand-in for a schema registry that has contexts, for tests.
// It looks ids up in the order that Confluent's registry does.
package confluenttest

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/sr"
)

// Entry is version 1 of a subject. Its context is like ":.team:", or "" for the default one.
type Entry struct {
	Context, Subject string
	ID               int
	Schema           sr.Schema
}

// Registry is an http.Handler. Its zero value is empty, and answers as a recent release does.
type Registry struct {
	// Old leaves the subject out of a schema, and references as they were written.
	Old bool

	mu      sync.Mutex
	entries []Entry
}

// Add makes the entries known. Until then the registry is like a node that lags.
func (r *Registry) Add(entries ...Entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entries = append(r.entries, entries...)
}

func (r *Registry) find(match func(Entry) bool) (Entry, bool) {
	at := slices.IndexFunc(r.entries, match)
	if at < 0 {
		return Entry{}, false
	}
	return r.entries[at], true
}

// byID takes the context of the URL's path, which may be "", and the parameter subject.
func (r *Registry) byID(id int, context, subject string) (Entry, bool) {
	inContext := func(e Entry) bool { return e.ID == id && e.Context == context }
	if subject == "" {
		return r.find(inContext)
	}
	if e, ok := r.find(func(e Entry) bool { return inContext(e) && e.Subject == subject }); ok || context != "" {
		return e, ok
	}
	if e, ok := r.find(func(e Entry) bool { return e.ID == id && e.Subject == subject }); ok {
		return e, true
	}
	return r.find(inContext)
}

func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	answer, ok := r.answer(request)
	if !ok {
		w.WriteHeader(http.StatusNotFound)
		answer = map[string]any{"error_code": sr.ErrSchemaNotFound.Code, "message": "Schema not found"}
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func (r *Registry) answer(request *http.Request) (any, bool) {
	path, context, query := strings.Split(request.URL.Path, "/")[1:], "", request.URL.Query()
	if len(path) > 2 && path[0] == "contexts" {
		path, context = path[2:], ":"+path[1]+":"
	}
	if len(path) < 3 {
		return nil, false
	}
	if path[0] == "subjects" {
		subject := path[1]
		if !strings.HasPrefix(subject, ":.") {
			subject = context + subject
		}
		e, ok := r.find(func(e Entry) bool { return e.Context+e.Subject == subject })
		return sr.SubjectSchema{Subject: subject, Version: 1, ID: e.ID, Schema: e.Schema}, ok
	}
	id, _ := strconv.Atoi(path[2])
	e, ok := r.byID(id, context, query.Get("subject"))
	switch {
	case len(path) > 3:
		return []sr.SubjectVersion{{Subject: e.Context + e.Subject, Version: 1}}, ok
	case r.Old || context == "" && !query.Has("subject"):
		return e.Schema, ok
	}
	e.Schema.References = slices.Clone(e.Schema.References)
	for i, ref := range e.Schema.References {
		if query.Get("referenceFormat") == "qualified" && !strings.HasPrefix(ref.Subject, ":.") {
			e.Schema.References[i].Subject = e.Context + ref.Subject
		}
	}
	return sr.SubjectSchema{Subject: e.Context + e.Subject, Version: 1, Schema: e.Schema}, ok
}
