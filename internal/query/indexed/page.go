package indexed

import (
	"context"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
)

const (
	pageSeqs     = 1 << 16
	bitmapBytes  = pageSeqs / 8
	maxPageBytes = 2*bitmapBytes + 8*pageSeqs + 8
)

// page has one column's values for those of a range of seqs that were in local chunks when it was loaded.
// It is immutable.
type page struct {
	known, null [bitmapBytes]byte
	// Each seq has width bytes in packed, which say how far its value is above the least.
	least  int64
	width  uint64
	packed []byte
	// divisor, unless it is zero, says that the values are doubles, each of which is a whole number divided by it.
	divisor float64
}

func (p *page) bytes() int64 { return int64(2*bitmapBytes + len(p.packed)) }

// has may be called on a nil page.
func (p *page) has(seq uint64) bool {
	return p != nil && bitutil.BitIsSet(p.known[:], int(seq%pageSeqs))
}

// value returns a node of kind Null for a null.
func (p *page) value(seq uint64, t *schema.Type) column.Node {
	at := seq % pageSeqs
	if bitutil.BitIsSet(p.null[:], int(at)) {
		return column.Node{}
	}
	mask := uint64(1)<<(8*p.width) - 1
	value := p.least + int64(binary.LittleEndian.Uint64(p.packed[at*p.width:])&mask)
	switch {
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
	p, values := &page{}, make([]int64, pageSeqs)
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
				bitutil.SetBit(p.known[:], at)
				if place >= 0 {
					value = column.AppendCell(value[:0], written[place].Type, rows.Columns[place], row)
				}
				if place < 0 || value[0].Kind == schema.Null {
					bitutil.SetBit(p.null[:], at)
					continue
				}
				values[at] = value[0].Int
			}
		}
	}
	if field.Type.Kind == schema.Double {
		p.divisor = makeWhole(values)
	}
	p.pack(values)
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

// pack stores each value in as few bytes as the greatest needs.
func (p *page) pack(values []int64) {
	p.least = math.MaxInt64
	greatest := int64(math.MinInt64)
	for at, value := range values {
		if bitutil.BitIsSet(p.known[:], at) && bitutil.BitIsNotSet(p.null[:], at) {
			p.least, greatest = min(p.least, value), max(greatest, value)
		}
	}
	if greatest >= p.least {
		p.width = uint64(bits.Len64(uint64(greatest-p.least))+7) / 8
	}
	p.packed = make([]byte, pageSeqs*p.width+8) // every read and write is of 8 bytes
	for at, value := range values {
		binary.LittleEndian.PutUint64(p.packed[uint64(at)*p.width:], uint64(value-p.least))
	}
}
