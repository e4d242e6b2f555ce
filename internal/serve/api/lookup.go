package api

import (
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/read/lookup"
	"github.com/frazil-io/frazil/internal/serve/gate"
	"github.com/frazil-io/frazil/internal/system/memory"
)

const (
	maxLookups = 1024
	// bodyCopies is how many times its size a body may take once it is parsed into keys.
	bodyCopies = 16
)

// RegisterLookups adds the routes that find rows by key, or by an indexed column.
func RegisterLookups(g *gate.Gate, find lookup.Func, shares memory.Serving) {
	slots := gate.NewSlots("lookups", maxLookups)
	handle := func(w http.ResponseWriter, r *http.Request, caller auth.Caller) error {
		g.AuditSeldom(r, caller, "lookup", r.PathValue("table"))
		loan := shares.Answers.Loan()
		defer loan.Release()
		answer, places, err := answerLookup(r, find, shares.Requests, loan)
		if err != nil {
			return err
		}
		w.Header().Set("Content-Type", "application/json")
		writeAnswer(NewSender(w, loan), answer, places)
		return nil
	}
	HandleTable(g, "GET", "lookup", auth.Read, slots, handle)
	HandleTable(g, "POST", "lookup", auth.Read, slots, handle)
}

// readLookup returns the request, without its table and its loan, and the columns
// that it asks for. It counts the memory of a POST's body in the loan.
func readLookup(r *http.Request, loan *memory.Loan) (request lookup.Request, columns []string, err error) {
	if r.Method != http.MethodPost {
		return lookupInQuery(r.URL.Query())
	}
	body, err := gate.ReadBody(r, loan, bodyCopies)
	switch {
	case errors.Is(err, failure.Unavailable):
		return request, nil, err
	case err != nil:
		return request, nil, failure.Errorf(failure.Invalid, "cannot read the request: %v", err)
	}
	asked, err := Parse[Lookup](body)
	switch {
	case err != nil:
	case asked.Where != nil:
		request.Selection, err = selectionOf(asked)
	default:
		request.Keys, err = keysOf(asked)
	}
	request.Fresh = asked.Fresh
	return request, asked.Columns, err
}

// lookupInQuery takes key=, the key's fields by name, or an indexed path. Only the table can tell the last two apart.
func lookupInQuery(query url.Values) (request lookup.Request, columns []string, err error) {
	columns = listIn(query, "columns")
	if request.Fresh, err = flagIn(query, "fresh", false); err != nil {
		return request, nil, err
	}
	query.Del("columns")
	query.Del("fresh")
	request.Selection = selectionInQuery(query)
	fields := map[string]string{}
	for name, values := range query {
		fields[name] = values[0]
		if len(values) == 1 {
			continue
		}
		if request.Selection == nil {
			err = failure.New(failure.Invalid, "a GET looks up one key: POST takes more")
		}
		return request, columns, err
	}
	var key []byte
	switch names := slices.Collect(maps.Keys(fields)); {
	case len(names) == 0:
		return request, nil, failure.New(failure.Invalid, "give the key as ?key=7, or its fields as ?id=7")
	case slices.Equal(names, []string{"key"}):
		key, err = json.Marshal(fields["key"])
	default:
		key, err = json.Marshal(fields)
	}
	if err == nil {
		request.Keys, err = keysOf(Lookup{Keys: []json.RawMessage{key}})
	}
	return request, columns, err
}

// answerLookup returns the answer, which the loan counts, and the places of the columns that were asked for.
func answerLookup(
	r *http.Request, find lookup.Func, requests *memory.Lender, loan *memory.Loan,
) (answer lookup.Answer, places []int, err error) {
	keysLoan := requests.Loan()
	defer keysLoan.Release()
	request, columns, err := readLookup(r, keysLoan)
	if err != nil {
		return answer, nil, err
	}
	request.Table, request.Loan, request.OnlyOwnColumns = r.PathValue("table"), loan, len(columns) == 0
	err = loan.Run(r.Context(), func() (err error) {
		answer, err = find(r.Context(), request)
		return err
	})
	if err == nil && len(columns) > 0 && len(answer.Schema.Fields) > 0 {
		places, err = answer.Schema.FindColumns(columns)
	}
	return answer, places, err
}

func keysOf(asked Lookup) ([]lookup.Key, error) {
	switch {
	case asked.Keys == nil:
		return nil, failure.New(failure.Invalid, `send {"keys": [{"id": 7}]}, or {"where": {"customer_id": 7}}`)
	case asked.Limit != nil || asked.After != "" || asked.Descending:
		return nil, failure.New(failure.Invalid, "limit, after and descending go with where, and not with keys")
	case len(asked.Keys) > lookup.MaxRows:
		return nil, lookup.ErrTooManyKeys
	}
	keys := make([]lookup.Key, len(asked.Keys))
	for i, raw := range asked.Keys {
		keys[i] = lookup.Key(raw)
		switch raw[0] {
		case '"':
			var text string
			_ = json.Unmarshal(raw, &text) // it has been read as JSON once
			keys[i] = lookup.Key(text)
		case '[', 'n':
			return nil, failure.Errorf(failure.Invalid, "key %d must be an object of its fields, text or a number", i+1)
		}
	}
	return keys, nil
}
