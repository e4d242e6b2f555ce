package cluster

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/view/refresh"
)

// Gob matches fields by their Go names, and silently drops a field that the other side calls something
// else. So renaming a field, even one deep within a schema, would lose data between nodes of two releases.
func TestWireFieldsKeepTheirNames(t *testing.T) {
	var have []string
	for name, messages := range map[string]struct{ question, answer any }{
		"frame":       {nil, frame[struct{}]{}},
		"group":       {claim{}, nil},
		placementCall: {nil, placement{}},
		statusCall:    {nil, []status.Table{}},
		lookupCall:    {lookupQuestion{}, lookupPart{}},
		changesCall:   {changesQuestion{}, packedBatch{}},
		signOutsCall:  {signOutsMessage{}, signOutsMessage{}},
		reloadCall:    {reloadQuestion{}, status.NodeReload{}},
		loadCall:      {loadRequest{}, description{}},
		queryCall:     {query.Question{}, query.Answer{}},
		inputCall:     {refresh.Question{}, refresh.Answer{}},
		leasesCall:    {leasesQuestion{}, leasesAnswer{}},
	} {
		have = append(have, describeFields(name+" question", reflect.TypeOf(messages.question), true, nil)...)
		have = append(have, describeFields(name+" answer", reflect.TypeOf(messages.answer), false, nil)...)
	}
	slices.Sort(have)
	want, err := os.ReadFile("testdata/wire.txt")
	require.NoError(t, err)
	require.Equal(t, string(want), strings.Join(have, "\n")+"\n", "the file may gain fields, and must lose none")
}

// describeFields returns a line for each struct within t: its path, and the names of its fields on the wire.
// enclosing holds the structs on the way to t, so that a recursive type ends.
func describeFields(path string, t reflect.Type, isJSON bool, enclosing []reflect.Type) (lines []string) {
	containers := []reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map}
	for t != nil && slices.Contains(containers, t.Kind()) {
		t = t.Elem()
	}
	if t == nil || t.Kind() != reflect.Struct || slices.Contains(enclosing, t) {
		return nil
	}
	var names []string
	for f := range t.Fields() {
		name := f.Name
		if tag, _, _ := strings.Cut(f.Tag.Get("json"), ","); isJSON && tag != "" {
			name = tag
		}
		if f.IsExported() && name != "-" {
			names = append(names, name)
			lines = append(lines, describeFields(path+"."+name, f.Type, isJSON, append(enclosing, t))...)
		}
	}
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	return append(lines, path+": "+strings.Join(names, " "))
}
