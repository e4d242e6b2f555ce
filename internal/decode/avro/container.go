package avro

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/inflate"
	"github.com/frazil-io/frazil/internal/decode/plan"
)

const (
	containerMagic = "Obj\x01"
	syncBytes      = 16

	maxContainerSchemaBytes = 1 << 20
	// schemaByteCost is what a byte of a container's schema takes while that is compiled.
	schemaByteCost = 32
)

// containerCodecs are by their names in a file's header.
var containerCodecs = map[string]inflate.Codec{
	"": "", "null": "",
	"deflate": inflate.Deflate, "snappy": inflate.Snappy, "zstandard": inflate.Zstd, "bzip2": inflate.Bzip2,
}

var (
	errCodec = errors.New("its codec is not null, deflate, snappy, zstandard or bzip2: have the producer use one")
	errSync  = errors.New("a block does not end with the file's sync marker")
	errCount = errors.New("a block does not hold as many values as it says")

	errContainerSchema = errors.New("it has no valid Avro schema of up to 1 MiB")
)

// IsContainer reports whether data starts as an object container file does.
func IsContainer(data []byte) bool { return bytes.HasPrefix(data, []byte(containerMagic)) }

// Containers reads object container files, which hold their own schema. The library's reader is of no use here,
// since it gives Go values and parses the schema for every file. The zero value is ready to use, and is safe for
// concurrent use.
type Containers struct {
	// MaxBytes bounds the text of the schemas that stay compiled. The last one always does.
	MaxBytes int

	mu    sync.Mutex
	plans map[string]*plan.Plan // nil for a schema that does not compile
	bytes int
}

// Append appends the file's values one after another, and returns their plan.
// Its blocks may inflate to limit bytes in all.
func (c *Containers) Append(
	dst column.Value, data []byte, limit int, scratch *plan.Scratch,
) (_ column.Value, p *plan.Plan, err error) {
	file := container{reader: reader{data: data, offset: len(containerMagic), scratch: scratch}, limit: limit}
	err = file.readHeader()
	if err == nil {
		p, err = c.plan(file.schema, scratch)
	}
	for err == nil && !file.done() {
		dst, err = file.appendBlock(dst, p)
	}
	if err != nil {
		return dst, nil, fmt.Errorf("the value is an Avro container file, but: %w", err)
	}
	return dst, p, nil
}

func (c *Containers) plan(text []byte, scratch *plan.Scratch) (*plan.Plan, error) {
	if len(text) > maxContainerSchemaBytes {
		return nil, errContainerSchema
	}
	// A record's cost must not depend on what is cached.
	if err := scratch.Hold(schemaByteCost * len(text)); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	p, known := c.plans[string(text)]
	if !known {
		const entryBytes = 256
		if c.plans == nil || c.bytes+len(text) > c.MaxBytes {
			c.plans, c.bytes = map[string]*plan.Plan{}, 0
		}
		p, _ = compileBlocks(string(text)) // The error may quote the schema, which is a part of the record.
		c.plans[string(text)] = p
		c.bytes += len(text) + entryBytes
	}
	if p == nil {
		return nil, errContainerSchema
	}
	return p, nil
}

// container is one file that is being read.
type container struct {
	reader
	schema, sync []byte
	codec        inflate.Codec
	// limit is what the remaining blocks may inflate to.
	limit int
}

// readHeader reads a map of bytes, and the sync marker.
func (c *container) readHeader() (err error) {
	c.scratch.Begin(len(c.data))
	var codec []byte
	for entries := -1; entries != 0; {
		entries, err = c.blockCount()
		if err != nil {
			return err
		}
		for range entries {
			name, err := c.bytes()
			if err != nil {
				return err
			}
			value, err := c.bytes()
			if err != nil {
				return err
			}
			switch string(name) {
			case "avro.schema":
				c.schema = value
			case "avro.codec":
				codec = value
			}
		}
	}
	var known bool
	c.codec, known = containerCodecs[string(codec)]
	if !known {
		return errCodec
	}
	c.sync, err = c.take(syncBytes)
	return err
}

func (c *container) appendBlock(dst column.Value, p *plan.Plan) (column.Value, error) {
	count, block, err := c.nextBlock()
	// Only values that take no bytes need more than one iteration.
	for more := count > 0 || len(block) > 0; more && err == nil; more = count > 0 && len(block) == 0 {
		at := len(dst)
		dst, err = p.Append(dst, block, c.scratch)
		for ; at < len(dst); at += len(dst.At(at)) {
			count--
		}
	}
	if err == nil && count != 0 {
		return dst, errCount
	}
	return dst, err
}

func (c *container) nextBlock() (count int64, block []byte, err error) {
	count, err = c.long()
	if err != nil {
		return 0, nil, err
	}
	block, err = c.bytes()
	if err != nil {
		return 0, nil, err
	}
	marker, err := c.take(syncBytes)
	switch {
	case err != nil:
		return 0, nil, err
	case !bytes.Equal(marker, c.sync):
		return 0, nil, errSync
	case c.codec == "" || len(block) == 0:
		return count, block, nil
	}
	block, err = c.codec.Inflate(block, c.limit, c.scratch)
	c.limit -= len(block)
	return count, block, err
}
