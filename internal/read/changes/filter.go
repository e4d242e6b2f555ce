package changes

import (
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/schema"
)

// A filter is conditions joined by AND, written as in SQL. As in SQL, a null
// passes no comparison.
const (
	namePattern    = `"(?:[^"]|"")+"|[\pL\pN_]+`
	literalPattern = `'(?:[^']|'')*'|[^\s,()'"=<>!]+`
	listPattern    = `\(\s*(?:` + literalPattern + `)(?:\s*,\s*(?:` + literalPattern + `))*\s*\)`
	maxFilterBytes = 16 << 10
)

var (
	conditionPattern = regexp.MustCompile(`(?is)^\s*(` + namePattern + `)\s*` +
		`(?:(==?|!=|<>|<=?|>=?)\s*(` + literalPattern + `)|` +
		`\s((?:not\s+)?in)\s*(` + listPattern + `)|\s(is\s+(?:not\s+)?null))(\s+and\b|\s*$)`)
	literals = regexp.MustCompile(literalPattern)
)

type condition struct {
	name, operator string
	values         []string
}

func parseFilter(text string) (conditions []condition, err error) {
	if len(text) > maxFilterBytes {
		return nil, failure.Errorf(failure.Invalid, "a filter has at most %d bytes", maxFilterBytes)
	}
	for more := strings.TrimSpace(text) != ""; more; {
		m := conditionPattern.FindStringSubmatch(text)
		if m == nil {
			return nil, failure.Errorf(failure.Invalid, "the filter makes no sense at %.60q: join conditions such as "+
				"status = 'paid', total >= 10, id in (1, 2) or note is null with AND", strings.TrimSpace(text))
		}
		operator := strings.ToLower(strings.Join(strings.Fields(m[2]+m[4]+m[6]), " "))
		c := condition{name: unquote(m[1], `"`), operator: operator}
		for _, literal := range literals.FindAllString(m[3]+m[5], -1) {
			if strings.EqualFold(literal, "null") {
				return nil, failure.Errorf(failure.Invalid, "nothing equals null: write %s is null", c.name)
			}
			c.values = append(c.values, unquote(literal, "'"))
		}
		conditions = append(conditions, c)
		text = text[len(m[0]):]
		more = strings.TrimSpace(m[7]) != ""
	}
	return conditions, nil
}

func unquote(text, quote string) string {
	if !strings.HasPrefix(text, quote) {
		return text
	}
	return strings.ReplaceAll(text[1:len(text)-1], quote+quote, quote)
}

// test is a condition on the column at a place, which is -1 if there is none.
type test struct {
	place  int
	values []column.Node
	outcomes
}

// outcomes says what passes: a value below, among or above the test's, and a null.
type outcomes struct{ below, among, above, null bool }

var operators = map[string]outcomes{
	"=": {among: true}, "==": {among: true}, "in": {among: true},
	"!=": {below: true, above: true}, "<>": {below: true, above: true}, "not in": {below: true, above: true},
	"<": {below: true}, "<=": {below: true, among: true}, ">": {above: true}, ">=": {above: true, among: true},
	"is null": {null: true}, "is not null": {below: true, among: true, above: true},
}

func compileFilter(text string, layout []schema.Field, placeOf func(name string) int) (tests []test, err error) {
	conditions, err := parseFilter(text)
	for _, c := range conditions {
		t := test{place: placeOf(c.name), outcomes: operators[c.operator]}
		for _, value := range c.values {
			if t.place < 0 {
				break
			}
			n, ok := column.Parse(value, layout[t.place].Type)
			if !ok {
				return nil, failure.Errorf(failure.Invalid,
					"the filter compares %s, of type %s, with %.60q, which that type cannot hold",
					c.name, layout[t.place].Type, value)
			}
			t.values = append(t.values, n)
		}
		slices.SortFunc(t.values, compare)
		tests = append(tests, t)
	}
	return tests, err
}

func compare(a, b column.Node) int { return a.Compare(&b) }

// keep returns the refs whose rows pass the test. The refs point into rows, and s gives the column's type.
func (t test) keep(refs []column.Ref, rows *column.Rows, s *schema.Schema) []column.Ref {
	var (
		values arrow.Array
		stored schema.Type
	)
	if t.place >= 0 {
		values, stored = rows.Column(s, t.place)
	}
	var cell column.Value
	return slices.DeleteFunc(refs, func(ref column.Ref) bool {
		if values == nil {
			return !t.null
		}
		cell = column.AppendCell(cell[:0], stored, values, ref.I)
		if cell[0].Kind == schema.Null {
			return !t.null
		}
		if at, found := slices.BinarySearchFunc(t.values, cell[0], compare); found {
			return !t.among
		} else if at == 0 {
			return !t.below
		}
		return !t.above
	})
}
