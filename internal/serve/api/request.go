package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/table"
)

// ReadBody reads a request's JSON.
func ReadBody[T any](r *http.Request) (body T, err error) {
	text, err := io.ReadAll(r.Body)
	if err != nil {
		return body, failure.Errorf(failure.Invalid, "cannot read the request: %v", err)
	}
	return Parse[T](text)
}

// Parse reads JSON from a user. A member that T lacks is a mistake, since it is most likely misspelled.
func Parse[T any](text []byte) (value T, err error) {
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff"))))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&value)
	if misfit, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return value, failure.Errorf(failure.Invalid, "%s must be %s, and is a JSON %s",
			cmp.Or(misfit.Field, "the request"), describeKind(misfit.Type.Kind()), misfit.Value)
	} else if err != nil {
		return value, failure.Errorf(failure.Invalid, "the request is not the JSON that belongs here: %v",
			strings.TrimPrefix(err.Error(), "json: "))
	}
	if decoder.More() {
		return value, failure.New(failure.Invalid, "the request goes on after its JSON")
	}
	return value, nil
}

func describeKind(kind reflect.Kind) string {
	switch kind {
	case reflect.Slice:
		return "an array"
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	default:
		return "a whole number"
	}
}

// listIn reads a list parameter, which may be repeated or have commas.
func listIn(query url.Values, name string) []string {
	return strings.FieldsFunc(strings.Join(query[name], ","), func(c rune) bool { return c == ',' })
}

// flagIn reads a boolean parameter. One that has no value is true.
func flagIn(query url.Values, name string, unset bool) (bool, error) {
	text := strings.ToLower(strings.TrimSpace(query.Get(name)))
	if text == "" {
		return unset || query.Has(name), nil
	}
	set, err := strconv.ParseBool(text)
	if err != nil {
		return false, failure.Errorf(failure.Invalid, "%s must be true or false", name)
	}
	return set, nil
}

// NamespaceIn reads the parameter view, which names a namespace. The default is live.
func NamespaceIn(r *http.Request) (table.Namespace, error) {
	name := cmp.Or(strings.ToLower(r.URL.Query().Get("view")), table.Live.String())
	namespace, ok := table.ParseNamespace(name)
	if !ok {
		return 0, failure.New(failure.Invalid, "view must be live, log, deleted or rejected")
	}
	return namespace, nil
}
