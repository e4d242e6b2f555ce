package query

import (
	"encoding/json"
	"regexp"

	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/pgcatalog"
	"github.com/frazil-io/frazil/internal/schema"
)

// Param is the value of a parameter.
type Param struct {
	// Type is what Text is cast to. If it is Unknown, the statement decides.
	Type cell.Type
	Text string
	Null bool
}

var plainNumber = regexp.MustCompile(`^[+-]?0*(\d*)(?:\.(\d*))?$`)

// NumberParam returns a decimal that holds the number exactly, or else a double.
func NumberParam(text string) Param {
	p := Param{Type: pgcatalog.Scalar(cell.Double), Text: text}
	if m := plainNumber.FindStringSubmatch(text); m != nil && len(m[1])+len(m[2]) <= schema.MaxPrecision {
		p.Type = pgcatalog.DecimalOf(uint8(max(len(m[1])+len(m[2]), 1)), uint8(len(m[2])))
	}
	return p
}

// ListParam returns a list of a type that holds all the elements.
func ListParam(elements []Param) Param {
	var of cell.Type
	texts := make([]*string, len(elements))
	for i, e := range elements {
		if !e.Null {
			texts[i] = &e.Text
		}
		switch {
		case of.Kind == cell.Decimal && e.Type.Kind == cell.Decimal:
			of.Scale = max(of.Scale, e.Type.Scale)
		case of.Kind == cell.Double && e.Type.Kind == cell.Decimal: // whose scale would round the double
		case of.Kind == cell.Decimal && e.Type.Kind == cell.Double, e.Type.Kind > of.Kind:
			of = e.Type
		}
	}
	switch of.Kind {
	case cell.Unknown:
		of = pgcatalog.Scalar(cell.Text)
	case cell.Decimal:
		of = pgcatalog.DecimalOf(schema.MaxPrecision, of.Scale)
	default:
	}
	text, _ := json.Marshal(texts)
	return Param{Type: pgcatalog.ListOf(of), Text: string(text)}
}
