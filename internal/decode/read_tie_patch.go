package decode

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/mongo"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// tiePatch returns a MongoDB updateDescription with source names in its paths and its values, since it will be
// applied to a stored row.
func (t *fieldTier) tiePatch(changes column.Value) (_ column.Value, err error) {
	out := column.Value{changes[0]}
	for part := range changes.Parts() {
		switch string(part[0].Name) {
		case "updatedFields":
			part, err = t.tieUpdates(part)
		case "removedFields", "truncatedArrays":
			part, err = t.tiePaths(part)
		}
		if err != nil {
			return nil, err
		}
		out = append(out, part...)
	}
	out.Close(0)
	return out, nil
}

func (t *fieldTier) tieUpdates(text column.Value) (column.Value, error) {
	if text[0].Kind == schema.Null {
		return text, nil
	}
	updates, err := mongo.AppendValue(nil, text, &t.scratch)
	if err != nil {
		return nil, plan.In(text[0].Name, err)
	}
	out, isChanged := column.Value{{Kind: schema.Struct, Name: text[0].Name}}, false
	for field := range updates.Parts() {
		path, v, err := t.tieAtPath(field[0].Name, field)
		if err != nil {
			return nil, err
		}
		at := len(out)
		out = appendNamed(out, path, v)
		isChanged = isChanged || !sameValue(out[at:], field)
	}
	out.Close(0)
	if !isChanged {
		return text, nil
	}
	return out, nil
}

// tiePaths renames within the strings of a list, at any depth. Only a truncated array's size is not a path.
func (t *fieldTier) tiePaths(list column.Value) (_ column.Value, err error) {
	list = slices.Clone(list)
	for i := range list {
		if n := &list[i]; n.Kind == schema.String && err == nil {
			n.Bytes, _, err = t.tieAtPath(n.Bytes, column.Value{{}})
		}
	}
	return list, err
}

// tieAtPath renames the fields of a dotted path, and of the value that is to be put there.
func (t *fieldTier) tieAtPath(path []byte, v column.Value) ([]byte, column.Value, error) {
	steps := bytes.Split(path, []byte("."))
	if err := t.scratch.Enter(len(steps)); err != nil {
		return nil, nil, plan.In(path, err)
	}
	// Each step becomes a struct or a list that holds only the next.
	document := append(make(column.Value, len(steps)), v...)
	for i, step := range steps {
		document[i].Kind, document[i+1].Name = schema.Struct, step
		if _, err := strconv.Atoi(string(step)); err == nil && i > 0 {
			document[i].Kind = schema.List
		}
		document.Close(i)
	}
	tied, err := t.tie(document, new(column.Value), t.options.KeepLastRepeated)
	if err != nil {
		return nil, nil, err
	}
	for i := range steps {
		steps[i] = tied[i+1].Name
	}
	return bytes.Join(steps, []byte(".")), tied[len(steps):], nil
}
