package parquet

import (
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/bloom"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/frazil-io/frazil/internal/schema"
)

// bloomBits is the bits for each distinct value. It gives about one false match in a thousand.
const bloomBits = 16

// appendHashes appends the hash of each of the leaf's PLAIN values.
func (l *leaf) appendHashes(hashes []uint64, values []byte) []uint64 {
	for len(values) > 0 {
		var value []byte
		if l.width == 0 {
			value, values = cut(values)
		} else {
			value, values = values[:l.width], values[l.width:]
		}
		hashes = append(hashes, bloom.XXH64{}.Sum64(value))
	}
	return hashes
}

// encodeBloomFilter returns a split-block bloom filter of the hashes, which it reorders.
func encodeBloomFilter(hashes []uint64) []byte {
	slices.Sort(hashes)
	hashes = slices.Compact(hashes)
	// Some readers take only a power of two.
	blocks := 1
	for blocks < bloom.NumSplitBlocksOf(int64(len(hashes)), bloomBits) {
		blocks *= 2
	}
	filter := make(bloom.SplitBlockFilter, blocks)
	filter.InsertBulk(hashes)
	header, _ := thrift.Marshal(compact, &format.BloomFilterHeader{
		NumBytes:    int32(len(filter.Bytes())),
		Algorithm:   format.BloomFilterAlgorithm{Value: &format.SplitBlockAlgorithm{}},
		Hash:        format.BloomFilterHash{Value: &format.XxHash{}},
		Compression: format.BloomFilterCompression{Value: &format.BloomFilterUncompressed{}},
	})
	return append(header, filter.Bytes()...)
}

// MayHold reports whether a file that was written with the fields may have any
// of the values in the leaf with the id. The values have that leaf's type, and no null.
func MayHold(file io.ReaderAt, size int64, fields []schema.Field, id int, values arrow.Array) (_ bool, err error) {
	defer recoverDamage(&err)
	footer, err := (&source{file: file, size: size}).footer()
	if err != nil {
		return false, err
	}
	leaves := newLayout(fields).leaves
	at := slices.IndexFunc(leaves, func(l leaf) bool { return l.field.ID == id })
	buffers := leaves[at].valuesOf(values)
	var hashes []uint64
	if values.Len() > 0 {
		hashes = leaves[at].appendHashes(nil, buffers.appendPlain(nil, 0, values.Len()))
	}
	for _, group := range footer.RowGroups {
		meta := &group.Columns[at].MetaData
		if meta.BloomFilterLength == 0 {
			return true, nil
		}
		// The header is shorter than a block.
		length := int64(meta.BloomFilterLength)
		header := length % bloom.BlockSize
		blocks := io.NewSectionReader(file, meta.BloomFilterOffset+header, length-header)
		for _, hash := range hashes {
			if found, err := bloom.CheckSplitBlock(blocks, blocks.Size(), hash); found || err != nil {
				return found, err
			}
		}
	}
	return false, nil
}
