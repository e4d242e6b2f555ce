package avro

import (
	"github.com/twmb/avro"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/plan"
)

// readFunc appends what data holds by the shape.
type readFunc = func(root *shape, dst column.Value, data []byte, scratch *plan.Scratch) (column.Value, error)

// CompileDatum is Compile for Avro exactly as it is specified: bytes always have their length before them.
func CompileDatum(text string, references ...string) (*plan.Plan, error) {
	return compile(text, references, false, read)
}

// compileBlocks returns a plan that appends all the values that its data holds, and at least one.
func compileBlocks(text string) (*plan.Plan, error) { return compile(text, nil, false, readBlock) }

func readBlock(root *shape, dst column.Value, data []byte, scratch *plan.Scratch) (column.Value, error) {
	r := reader{data: data, out: dst, scratch: scratch}
	for {
		err := scratch.Spend(1)
		if err == nil {
			err = r.value(root, nil, 1)
		}
		switch {
		case err != nil || r.done():
			return r.out, err
		case r.offset == 0: // Values of this schema take no bytes.
			return r.out, errTrailing
		}
	}
}

// selfContained returns a schema as its library has it, with the types of its references written out.
func selfContained(text string, references []string) (*avro.Schema, error) {
	tree, err := parse(text, references)
	if err != nil {
		return nil, err
	}
	return tree.Schema(avro.WithLaxNames(nil))
}
