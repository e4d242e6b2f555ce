package confluent

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/frazil-io/frazil/internal/decode/confluent/confluenttest"
	"github.com/frazil-io/frazil/internal/decode/registry"
)

const team = ":.team:"

// entry returns an Avro record with one field, whose type is int or else the referred record.
func entry(context, subject string, id int, name, field, referred string) confluenttest.Entry {
	e := confluenttest.Entry{Context: context, Subject: subject, ID: id}
	kind := "int"
	if referred != "" {
		kind, e.Schema.References = referred, refer(referred, referred)
	}
	e.Schema.Schema = fmt.Sprintf(`{"type":"record","name":%q,"fields":[{"name":%q,"type":%q}]}`, name, field, kind)
	return e
}

// twoContexts returns a registry in which the same ids and subjects mean other schemas in each.
func twoContexts(old bool) *confluenttest.Registry {
	standIn := &confluenttest.Registry{Old: old}
	standIn.Add(
		entry("", "a-value", 1, "A", "a", ""), entry(team, "b-value", 1, "B", "b", "Outer"),
		entry("", "Outer", 2, "Outer", "wrong", ""), entry(team, "Outer", 2, "Outer", "outer", "Inner"),
		entry("", "Inner", 3, "Inner", "plain", ""), entry(team, "Inner", 3, "Inner", "inner", ""),
	)
	return standIn
}

func expectType(t *testing.T, r *Registry, topic string, id uint32, want string) {
	t.Helper()
	p, _, err := r.Plan(t.Context(), registry.NewCursor(ValueSubject(topic)), frame(id, ""), nil, 0)
	if err != nil || p.Type.String() != want {
		t.Errorf("schema %d of topic %s: got %+v, %v, want %s", id, topic, p, err, want)
	}
}

const typeOfB = "struct<b:struct<outer:struct<inner:int>>>"

func TestIDsAreLookedUpInTheContextOfTheTopic(t *testing.T) {
	for _, old := range []bool{false, true} {
		r, _ := start(t, twoContexts(old).ServeHTTP)
		expectType(t, r, "a", 1, "struct<a:int>")
		expectType(t, r, "b", 1, typeOfB)
		expectType(t, r, "a", 1, "struct<a:int>")
		expectType(t, r, "named-by-record", 3, "struct<plain:int>")
		if r.schemas.Now() != epoch {
			t.Errorf("waited %v", r.schemas.Now().Sub(epoch))
		}
	}
}

func TestTheURLMayNameAContext(t *testing.T) {
	server := httptest.NewServer(twoContexts(false))
	defer server.Close()
	r := connect(t, Options{URL: server.URL + "/contexts/.team"})
	expectType(t, r, "b", 1, typeOfB)
	expectType(t, r, "named-by-record", 2, "struct<outer:struct<inner:int>>")
}

func TestRegistriesThatDoNotTakeASubject(t *testing.T) {
	for _, status := range []int{http.StatusOK, 400, 403, 404, 422, 501} {
		r, _ := start(t, func(w http.ResponseWriter, request *http.Request) {
			if request.URL.Query().Has("subject") && status != http.StatusOK {
				http.Error(w, fmt.Sprintf(`{"error_code":%d}`, sr.ErrSubjectNotFound.Code), status)
				return
			}
			if !request.URL.Query().Has("deleted") {
				request.RequestURI = request.URL.Path
			}
			serve(w, request)
		})
		expectType(t, r, "t", 2, "list<struct<size:string>>")
	}
}

func TestALaggingNodeDoesNotSwapInTheDefaultContext(t *testing.T) {
	standIn := twoContexts(false)
	standIn.Add(entry("", "other-value", 4, "Other", "wrong", ""))
	r, _ := start(t, standIn.ServeHTTP)
	expectType(t, r, "b", 1, typeOfB)
	pass := r.schemas.Sleep
	r.schemas.Sleep = func(ctx context.Context, d time.Duration) error {
		standIn.Add(entry(team, "b-value", 4, "B", "right", ""))
		return pass(ctx, d)
	}
	expectType(t, r, "b", 4, "struct<right:int>")
}
