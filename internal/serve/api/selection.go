package api

import (
	"encoding/json"
	"net/url"
	"strconv"
	"strings"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/read/lookup"
)

// selectionInQuery reads a GET's parameters as a path and its values, with limit
// and after. It returns nil unless there is exactly one parameter beside those two.
func selectionInQuery(query url.Values) *lookup.Selection {
	if len(query["limit"]) > 1 || len(query["after"]) > 1 {
		return nil
	}
	sel := &lookup.Selection{After: query.Get("after")}
	for name, values := range query {
		if name == "limit" || name == "after" {
			continue
		}
		if sel.Equal != nil {
			return nil
		}
		sel.Path = name
		for _, value := range values {
			sel.Equal = append(sel.Equal, []byte(value))
		}
	}
	if query.Has("limit") {
		// A limit that is no number may yet be a field of the key, so it is refused only if the selection is used.
		sel.Limit = -1
		if limit, err := strconv.Atoi(strings.TrimSpace(query.Get("limit"))); err == nil && limit > 0 {
			sel.Limit = limit
		}
	}
	if sel.Equal == nil {
		return nil
	}
	return sel
}

// selectionOf reads a POST's where.
func selectionOf(asked Lookup) (sel *lookup.Selection, err error) {
	switch {
	case asked.Keys != nil:
		return nil, failure.New(failure.Invalid, "send either keys or where")
	case len(asked.Where) != 1:
		return nil, failure.New(failure.Invalid,
			`where must name one indexed column, as in {"customer_id": 7}: for more conditions, use SQL`)
	}
	sel = &lookup.Selection{Descending: asked.Descending, After: asked.After}
	if asked.Limit != nil {
		sel.Limit = *asked.Limit
		if sel.Limit == 0 {
			sel.Limit = -1
		}
	}
	for path, condition := range asked.Where {
		sel.Path = path
		switch condition[0] {
		case '{':
			err = readRange(sel, condition)
		case '[':
			var values []json.RawMessage
			_ = json.Unmarshal(condition, &values) // it has been read as JSON once
			sel.Equal, err = textsOf(values)
		default:
			sel.Equal, err = textsOf([]json.RawMessage{condition})
		}
	}
	return sel, err
}

func readRange(sel *lookup.Selection, condition json.RawMessage) error {
	var bounds map[string]json.RawMessage
	_ = json.Unmarshal(condition, &bounds) // it has been read as JSON once
	ends := map[string]**lookup.Bound{"gt": &sel.Lower, "gte": &sel.Lower, "lt": &sel.Upper, "lte": &sel.Upper}
	for name, raw := range bounds {
		if ends[name] == nil || *ends[name] != nil {
			return failure.New(failure.Invalid, "a range has at most one of gt and gte, one of lt and lte, and nothing else")
		}
		value, err := textOf(raw)
		if err != nil {
			return err
		}
		*ends[name] = &lookup.Bound{Value: value, IsOpen: name == "gt" || name == "lt"}
	}
	return nil
}

func textsOf(values []json.RawMessage) (texts [][]byte, err error) {
	texts = make([][]byte, len(values))
	for i := 0; i < len(values) && err == nil; i++ {
		texts[i], err = textOf(values[i])
	}
	return texts, err
}

// textOf returns a string without its quotes, and a number or a boolean as it is written.
func textOf(raw json.RawMessage) ([]byte, error) {
	switch raw[0] {
	case '"':
		var text string
		_ = json.Unmarshal(raw, &text) // it has been read as JSON once
		return []byte(text), nil
	case '{', '[', 'n':
		return nil, failure.New(failure.Invalid, "a value in where must be text, a number, true or false")
	default:
		return raw, nil
	}
}
