package api

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/lookup"
	"github.com/frazil-io/frazil/internal/serve/gate"
	"github.com/frazil-io/frazil/internal/status"
)

const maxLookups = 1024

// RegisterLookups adds the routes that find rows by key.
func RegisterLookups(g *gate.Gate, find lookup.Func) {
	slots := gate.NewSlots("lookups", maxLookups)
	for method, read := range map[string]func(*http.Request) (status.Lookup, error){"GET": lookupInQuery, "POST": ReadBody[status.Lookup]} {
		HandleTable(g, method, "lookup", auth.Read, slots, func(w http.ResponseWriter, r *http.Request, caller auth.Caller) error {
			g.AuditSeldom(r, caller, "lookup", r.PathValue("table"))
			asked, err := read(r)
			if err != nil {
				return err
			}
			body, err := answerLookup(r, find, r.PathValue("table"), asked)
			if err == nil {
				w.Header().Set("Content-Type", "application/json")
				_, _ = w.Write(body)
			}
			return err
		})
	}
}

// lookupInQuery takes key=, or else the key's fields by name.
func lookupInQuery(r *http.Request) (asked status.Lookup, err error) {
	query, fields := r.URL.Query(), map[string]string{}
	asked.Columns = listIn(query, "columns")
	if asked.Fresh, err = flagIn(query, "fresh", false); err != nil {
		return asked, err
	}
	query.Del("columns")
	query.Del("fresh")
	for name, values := range query {
		if fields[name] = values[0]; len(values) > 1 {
			return asked, status.Mistake("a GET looks up one key: POST takes more")
		}
	}
	var key []byte
	switch names := slices.Collect(maps.Keys(fields)); {
	case len(names) == 0:
		return asked, status.Mistake("give the key as ?key=7, or its fields as ?id=7")
	case slices.Equal(names, []string{"key"}):
		key, err = json.Marshal(fields["key"])
	default:
		key, err = json.Marshal(fields)
	}
	asked.Keys = []json.RawMessage{key}
	return asked, err
}

func answerLookup(r *http.Request, find lookup.Func, name string, asked status.Lookup) ([]byte, error) {
	if asked.Keys == nil {
		return nil, status.Mistake(`send {"keys": [{"id": 7}]}`)
	}
	keys := make([]lookup.Key, len(asked.Keys))
	for i, raw := range asked.Keys {
		var text string
		switch keys[i] = lookup.Key(raw); raw[0] {
		case '"':
			_ = json.Unmarshal(raw, &text) // it has been read as JSON once
			keys[i] = lookup.Key(text)
		case '[', 'n':
			return nil, status.Mistakef("key %d must be an object of its fields, text or a number", i+1)
		}
	}
	answer, err := find(r.Context(), lookup.Request{Table: name, Keys: keys, Fresh: asked.Fresh})
	if err != nil {
		return nil, err
	}
	var places []int
	if len(asked.Columns) > 0 && len(answer.Schema.Fields) > 0 {
		if places, err = status.Places(answer.Schema.Layout(), asked.Columns); err != nil {
			return nil, err
		}
	}
	return appendAnswer(nil, answer, places), nil
}

// appendAnswer spells a status.Found. With no places, the rows have the table's own columns.
func appendAnswer(dst []byte, answer lookup.Answer, places []int) []byte {
	dst = append(dst, `{"rows":[`...)
	for i, m := range answer.Matches {
		if i > 0 {
			dst = append(dst, ',')
		}
		if m.Prefix {
			dst = append(dst, '[')
		} else if len(m.Rows) == 0 {
			dst = append(dst, "null"...)
		}
		for r, row := range m.Rows {
			if r > 0 {
				dst = append(dst, ',')
			}
			if places == nil {
				dst = row.AppendLeading(dst, len(answer.Schema.Fields))
			} else {
				dst = row.AppendJSON(dst, places)
			}
		}
		if m.Prefix {
			dst = append(dst, ']')
		}
	}
	dst = strconv.AppendUint(append(dst, `],"snapshot":`...), answer.Snapshot, 10)
	dst = strconv.AppendInt(append(dst, `,"age_ms":`...), answer.Age.Milliseconds(), 10)
	if answer.Stale != "" {
		dst = column.AppendQuoted(append(dst, `,"stale":`...), []byte(answer.Stale))
	}
	return append(dst, "}\n"...)
}
