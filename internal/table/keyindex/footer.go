package keyindex

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/frazil-io/frazil/internal/system/disk"
)

// label says what a file is an index of.
type label struct {
	// Identity and Commit are those of the commit that the file is tied to.
	Identity string `json:"identity"`
	Commit   uint64 `json:"commit"`
	Seed     uint64 `json:"seed"`
	// The file covers the seqs from FirstSeq up to NextSeq.
	FirstSeq uint64 `json:"first_seq"`
	NextSeq  uint64 `json:"next_seq"`
	// Millis is when the deadline of erasure began for the file: none of its entries stopped winning earlier.
	Millis int64 `json:"ms"`
	// Purged is set if the file has only entries that won in a table with those rows.
	Purged rowsMark `json:"purged,omitzero"`
}

// rowsMark changes whenever a row of a table starts or stops winning its key.
type rowsMark struct {
	NextSeq uint64 `json:"next_seq"`
	Keys    int64  `json:"keys"`
}

// footer is all that is needed to read a file's body.
type footer struct {
	label
	Entries     int64  `json:"entries"`
	BucketWidth uint32 `json:"bucket_width"`
	// Packed has the spans that the entries are packed by, and Actual those that they turned out to have.
	Packed spans `json:"packed"`
	Actual spans `json:"actual"`
	// Headers has the offset of each block's headers. Its entries lie between those of the block before and them.
	Headers []int `json:"headers"`
}

const (
	// magic ends a file. A build with another layout or hash must use another, and then builds its index anew.
	magic        = "FZK1"
	trailerBytes = 16
	// maxTailBytes bounds what a damaged trailer can make a reader allocate. It allows for ten billion keys.
	maxTailBytes = 256 << 20
)

// encodeTail returns the rest of a file after its blocks, which begins with the checksums of their pages.
func encodeTail(sums []byte, f *footer) ([]byte, error) {
	text, err := json.Marshal(f)
	tail := slices.Concat(sums, text)
	tail = binary.LittleEndian.AppendUint64(tail, uint64(len(sums)/sumBytes))
	tail = binary.LittleEndian.AppendUint32(tail, crc32.Checksum(tail, castagnoli))
	return append(tail, magic...), err
}

// readTail returns the checksums of a file's pages, and reads its footer.
func readTail(file disk.ReadFile, into *footer) (sums []byte, fileBytes int64, err error) {
	fileBytes, err = file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, 0, err
	}
	var trailer [trailerBytes]byte
	if _, err := file.ReadAt(trailer[:], max(fileBytes-trailerBytes, 0)); err != nil {
		return nil, 0, err
	}
	pageCount := int64(min(binary.LittleEndian.Uint64(trailer[:]), maxTailBytes))
	tailBytes := fileBytes - pageCount*pageBytes
	if string(trailer[12:]) != magic || tailBytes < pageCount*sumBytes+trailerBytes || tailBytes > maxTailBytes {
		return nil, 0, fmt.Errorf("%w: it has no trailer", ErrDamaged)
	}
	tail := make([]byte, tailBytes)
	if _, err := file.ReadAt(tail, pageCount*pageBytes); err != nil {
		return nil, 0, err
	}
	if crc32.Checksum(tail[:tailBytes-8], castagnoli) != binary.LittleEndian.Uint32(trailer[8:]) {
		return nil, 0, fmt.Errorf("%w: its footer has the wrong checksum", ErrDamaged)
	}
	sums = tail[:pageCount*sumBytes]
	return sums, fileBytes, json.Unmarshal(tail[len(sums):tailBytes-trailerBytes], into)
}
