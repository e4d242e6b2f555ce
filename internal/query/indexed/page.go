package indexed

import (
	"context"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
)

const (
	pageSeqs     = 1 << 16
	maxPageBytes = 8*pageSeqs + 8
)

// A page has a code for each seq, so that one read of memory tells all there is to know of it.
const (
	unknownCode = iota
	nullCode
	// leastCode stands for the page's least value, and each higher code for the next.
	leastCode
)

// page has one column's values for those of a range of seqs that were in local chunks when it was loaded.
// It is immutable.
type page struct {
	// codes has width bytes for each seq.
	codes []byte
	width uint64
	least int64
	// divisor, unless it is zero, says that the values are doubles, each of which is a whole number divided by it.
	divisor float64
}

// emptyPage knows no value.
var emptyPage = &page{codes: make([]byte, 8)}

func (p *page) code(seq uint64) uint64 {
	return binary.LittleEndian.Uint64(p.codes[seq%pageSeqs*p.width:]) & (1<<(8*p.width) - 1)
}

// value takes a code that is not unknownCode. It returns a node of kind Null for a null.
func (p *page) value(code uint64, t *schema.Type) column.Node {
	value := p.least + int64(code-leastCode)
	switch {
	case code == nullCode:
		return column.Node{}
	case p.divisor != 0:
		return column.Fraction(t.Kind, float64(value)/p.divisor)
	case t.Kind == schema.Decimal:
		return column.Decimal(decimal128.FromI64(value), t.Precision, t.Scale)
	default:
		return column.Node{Kind: t.Kind, Int: value}
	}
}

func loadPage(ctx context.Context, t Table, field *schema.Field, number uint64) (*page, error) {
	first, last := max(number*pageSeqs, 1), (number+1)*pageSeqs-1
	codes, values := make([]byte, pageSeqs), make([]int64, pageSeqs)
	isField := func(f schema.Field) bool { return f.ID == field.ID }
	parts := t.Snapshot.Lists[table.Live].Parts
	var value column.Value
	for i, part := range parts {
		if part.Seqs.Max() < first || part.Seqs.Min() > last || !t.Local(part.ID) {
			continue
		}
		seqs := part.Seqs.UpTo(last).AndNot(part.Seqs.UpTo(first - 1))
		written := part.Schema.Layout()
		place := slices.IndexFunc(written, isField)
		for rows, err := range t.ReadWithin(ctx, t.Readers, parts[i:i+1], seqs, isField) {
			if err != nil {
				return nil, err
			}
			for row, seq := range rows.Seqs() {
				at := int(seq % pageSeqs)
				codes[at] = nullCode
				if place >= 0 {
					value = column.AppendCell(value[:0], written[place].Type, rows.Columns[place], row)
				}
				if place >= 0 && value[0].Kind != schema.Null {
					codes[at], values[at] = leastCode, value[0].Int
				}
			}
		}
	}
	p := &page{}
	if field.Type.Kind == schema.Double {
		p.divisor = makeWhole(values)
	}
	p.pack(codes, values)
	return p, nil
}

// makeWhole looks for a power of ten that makes whole numbers of all the doubles with these bits, as 100 does of
// prices. Those take fewer bytes. If dividing gives back every bit, it stores those numbers and returns the power.
func makeWhole(doubles []int64) (power float64) {
	whole := func(double int64) int64 { return int64(math.Round(math.Float64frombits(uint64(double)) * power)) }
	isChanged := func(double int64) bool { return math.Float64bits(float64(whole(double))/power) != uint64(double) }
	for _, power = range []float64{1, 1e2, 1e4, 1e6} {
		if !slices.ContainsFunc(doubles, isChanged) {
			for i, double := range doubles {
				doubles[i] = whole(double)
			}
			return power
		}
	}
	return 0
}

// pack gives each seq as few bytes as the greatest value needs. codes has leastCode wherever there is a value.
func (p *page) pack(codes []byte, values []int64) {
	p.least = math.MaxInt64
	greatest := int64(math.MinInt64)
	for at, value := range values {
		if codes[at] == leastCode {
			p.least, greatest = min(p.least, value), max(greatest, value)
		}
	}
	const maxDistance = math.MaxUint64 - leastCode
	p.width = uint64(bits.Len64(leastCode+min(uint64(greatest-p.least), maxDistance))+7) / 8
	p.codes = make([]byte, pageSeqs*p.width+8) // every read and write is of 8 bytes
	for at, value := range values {
		code, distance := uint64(codes[at]), uint64(value-p.least)
		if code == leastCode && distance > maxDistance {
			code = unknownCode
		} else if code == leastCode {
			code += distance
		}
		binary.LittleEndian.PutUint64(p.codes[uint64(at)*p.width:], code)
	}
}
