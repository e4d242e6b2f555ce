package source

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/parquet"
	parquetfile "github.com/apache/arrow-go/v18/parquet/file"
)

// These bound the memory of one batch.
const (
	batchRows   = 2048
	batchValues = 32 << 10
	// batchBytes is for rows of the average size in the file. That says nothing of the values in a dictionary,
	// which the file stores once. So batchDictionaryBytes is for rows that all have the longest of those.
	batchBytes           = 2 << 20
	batchDictionaryBytes = 16 << 20
)

// rowsPerBatch returns how many of a row group's rows fit in a batch. It leaves any error for the reading to meet.
func rowsPerBatch(group *parquetfile.RowGroupReader, leaves []int, columns int) int64 {
	rows := group.NumRows()
	values, bytes, dictionaryBytes := int64(columns)*rows, int64(0), int64(0)
	for _, leaf := range leaves {
		chunk, err := group.MetaData().ColumnChunk(leaf)
		if err != nil {
			continue
		}
		values += max(chunk.NumValues()-rows, 0) + 1
		bytes += chunk.TotalUncompressedSize()
		// Looking into a dictionary may cost a request, and a small one cannot fill a batch however it is repeated.
		mayMatter := chunk.TotalUncompressedSize()*min(chunk.NumValues(), batchValues) > batchBytes
		if mayMatter && chunk.Type() == parquet.Types.ByteArray && chunk.HasDictionaryPage() {
			dictionaryBytes += longestInDictionary(group, leaf) * chunk.NumValues()
		}
	}
	within := func(limit, total int64) int64 { return rows * limit / max(total, 1) }
	return max(1, min(
		batchRows, within(batchValues, values), within(batchBytes, bytes), within(batchDictionaryBytes, dictionaryBytes)))
}

// longestInDictionary returns the length of the longest value in the dictionary of a column of byte arrays.
func longestInDictionary(group *parquetfile.RowGroupReader, leaf int) (longest int64) {
	pages, err := group.GetColumnPageReader(leaf)
	if err != nil {
		return 0
	}
	defer pages.Close()
	dictionary, err := pages.GetDictionaryPage()
	if err != nil || dictionary == nil {
		return 0
	}
	const lengthBytes = 4 // before each value
	for rest := dictionary.Data(); len(rest) >= lengthBytes; {
		length := min(int64(binary.LittleEndian.Uint32(rest)), int64(len(rest)-lengthBytes))
		longest, rest = max(longest, length), rest[lengthBytes+length:]
	}
	return longest
}
