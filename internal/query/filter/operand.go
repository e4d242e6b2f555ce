package filter

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/schema"
)

// Operand is the value of a constant. Its kind is Unknown for a null, and Text for a literal that has no type.
type Operand struct {
	Kind cell.Kind
	// Text is as cell.AppendText gives it, or as the user wrote it.
	Text string
	// zeros counts the digits of a decimal's scale that Text leaves out.
	zeros int
}

// As returns the operand as a value of the type, if DuckDB is sure to take it for that value, and to compare
// it with a column of that type just as Node.Compare does.
func (o Operand) As(t *schema.Type) (column.Node, bool) {
	isText := o.Kind == cell.Text
	isExact := o.Kind == cell.Decimal || o.Kind >= cell.SmallInt && o.Kind <= cell.BigInt
	switch t.Stored() {
	case schema.String:
		return column.Text([]byte(o.Text)), isText
	case schema.Int, schema.Long:
		n, err := strconv.ParseInt(o.Text, 10, 64)
		fits := t.Kind == schema.Long || n == int64(int32(n))
		return column.Node{Kind: t.Kind, Int: n}, err == nil && fits && (isExact || isText)
	case schema.Bool:
		return o.asTruth()
	case schema.Decimal:
		value, ok := column.Parse(o.Text, *t)
		fits := ok && value.Unscaled().FitsInPrecision(int32(t.Precision))
		return value, fits && (isExact || isText) && plainNumber.MatchString(o.Text)
	case schema.Float, schema.Double:
		return o.asFraction(t, isExact)
	case schema.Date, schema.Timestamp, schema.Timestamptz:
		return o.asTime(t)
	case schema.Binary:
		value, ok := column.Parse(o.Text, *t)
		return value, ok && o.Kind == cell.Blob
	default:
		return column.Node{}, false
	}
}

func (o Operand) asTruth() (column.Node, bool) {
	value := column.Node{Kind: schema.Bool}
	text := strings.ToLower(o.Text)
	if text == "t" || text == "true" {
		value.Int = 1
	}
	return value, (o.Kind == cell.Bool || o.Kind == cell.Text) && (value.Int == 1 || text == "f" || text == "false")
}

var (
	plainNumber = regexp.MustCompile(`^-?\d+(?:\.\d+)?$`)
	fraction    = regexp.MustCompile(`^-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?$`)
	plainTime   = regexp.MustCompile(
		`^[1-9]\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?(Z|[+-]\d\d(?::\d\d)?)?)?)?$`)
)

func (o Operand) asFraction(t *schema.Type, isExact bool) (column.Node, bool) {
	value, ok := column.Parse(o.Text, *t)
	// DuckDB divides a decimal's digits by a power of ten. That rounds as parsing does while the type holds both.
	ownKind, mostDigits := cell.Double, 15
	if t.Kind == schema.Float {
		ownKind, mostDigits = cell.Real, 7
	}
	readsAlike := o.Kind == cell.Text || o.Kind == ownKind || isExact && len(o.Text)+o.zeros <= mostDigits
	return value, ok && readsAlike && fraction.MatchString(o.Text) && !math.IsInf(value.Float(), 0)
}

func (o Operand) asTime(t *schema.Type) (column.Node, bool) {
	parts := plainTime.FindStringSubmatch(o.Text)
	if parts == nil {
		return column.Node{}, false
	}
	value, ok := column.Parse(o.Text, *t)
	isInstant := o.Kind == cell.Date || o.Kind == cell.Timestamp || o.Kind == cell.Timestamptz
	hasZone := parts[1] != ""
	return value, ok && (isInstant || o.Kind == cell.Text && (!hasZone || t.Kind == schema.Timestamptz))
}
