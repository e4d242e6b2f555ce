package rowstore

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math"
	"sort"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/frazil-io/frazil/internal/system/disk"
)

// A segment's file has its blocks, then a blockRef for each, then a footer, and then the CRC-32C of those last
// two. Numbers are little-endian.
//
// A block is a CRC-32C of the rest of it, the size of its rows, and those rows compressed with LZ4, which reads
// such small blocks three times as fast as S2. Each row is the distance from the seq before it (or from the block's
// first), its length, and its bytes; the first two are varints. The checksum starts from the block's first seq, so
// a block that is intact but in the wrong place fails it too.
//
// A file is never synced. What a crash tears fails its checksum, and is built again.
const (
	formatVersion = 1
	// blockBytes is the most that a block of several rows holds before compression. A read costs in proportion
	// to it, and halving it takes an eighth more disk: see BenchmarkGet.
	blockBytes = 2 << 10
	// MaxSegmentBytes is the size of rows, before compression, at which a segment is full.
	MaxSegmentBytes = 64 << 20
	// MaxSeqDistance is how far a segment's last seq may be from its first. So no segment spans two epochs.
	MaxSeqDistance = math.MaxUint32

	checksumBytes    = 4
	blockHeaderBytes = checksumBytes + 4
	blockRefBytes    = 8
	// segmentOverhead is about the memory of a Segment without its blocks.
	segmentOverhead = 256
	// Any two neighbouring blocks hold more than blockBytes.
	maxIndexBytes = segmentOverhead + 2*(MaxSegmentBytes/blockBytes+1)*blockRefBytes
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errDamaged = errors.New("the segment is damaged, or is another table's")
)

// Contents describes what a segment holds.
type Contents struct {
	Generation uint64
	// The segment covers the seqs from First to Last. It has Rows rows, which take Bytes before compression.
	First, Last uint64
	Rows, Bytes int64
	// LiveMillis is a time at which none of the rows had been superseded.
	LiveMillis int64
}

type footer struct {
	Contents
	TableHash       uint64
	Blocks, Version uint32
}

// blockRef says at which seq a block starts, counted from the segment's first, and where it ends in the file.
type blockRef struct{ Seq, End uint32 }

// Segment is a file of rows. Only the store's owner may use its Contents, and may raise LiveMillis.
type Segment struct {
	Contents
	path   string
	blocks []blockRef

	// file is nil unless it is open. It and retired change only under the lock of openFiles.
	file    atomic.Pointer[disk.ReadFile]
	retired bool

	wasRead atomic.Bool
}

// TakeWasRead reports whether a row was read from the segment since the last call.
func (s *Segment) TakeWasRead() bool { return s.wasRead.Swap(false) }

// Path returns where the segment's file is.
func (s *Segment) Path() string { return s.path }

func (s *Segment) indexBytes() int64 { return int64(segmentOverhead + blockRefBytes*len(s.blocks)) }

// blockOf returns the number of the block that would hold a seq which the segment covers.
func (s *Segment) blockOf(seq uint64) int {
	distance := uint32(seq - s.First)
	// Each step of a search over all blocks would wait for memory. Seqs are spread nearly
	// evenly over them, so the search starts from a narrow range, which it widens until that has the seq.
	guess := int(uint64(distance) * uint64(len(s.blocks)) / (s.Last - s.First + 1))
	from, to := guess, guess+1
	for step := 8; from > 0 && s.blocks[from].Seq > distance; step *= 4 {
		from, to = max(from-step, 0), from
	}
	for step := 8; to < len(s.blocks) && s.blocks[to].Seq <= distance; step *= 4 {
		from, to = to, min(to+step, len(s.blocks))
	}
	return from + sort.Search(to-from, func(i int) bool { return s.blocks[from+i].Seq > distance }) - 1
}

func blockChecksum(firstSeq uint64, block []byte) uint32 {
	return crc32.Update(uint32(firstSeq), castagnoli, block[checksumBytes:])
}

// appendTrailer appends all that follows the segment's blocks.
func (s *Segment) appendTrailer(dst []byte, tableUUID string) []byte {
	start := len(dst)
	for _, block := range s.blocks {
		dst = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(dst, block.Seq), block.End)
	}
	end := footer{s.Contents, xxh3.HashString(tableUUID), uint32(len(s.blocks)), formatVersion}
	dst, _ = binary.Append(dst, binary.LittleEndian, end) // it fails only for a type without a fixed size
	return binary.LittleEndian.AppendUint32(dst, crc32.Checksum(dst[start:], castagnoli))
}

// readSegment reads and checks a file's trailer. Each block is checked when it is read.
func readSegment(files disk.FS, path, tableUUID string) (*Segment, error) {
	file, err := files.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	var end footer
	footerBytes := int64(binary.Size(end) + checksumBytes)
	if size < footerBytes {
		return nil, errDamaged
	}
	last := io.NewSectionReader(file, size-footerBytes, footerBytes)
	if err := binary.Read(last, binary.LittleEndian, &end); err != nil {
		return nil, err
	}
	trailerBytes := int64(end.Blocks)*blockRefBytes + footerBytes
	if end.Version != formatVersion || end.TableHash != xxh3.HashString(tableUUID) || trailerBytes > size {
		return nil, errDamaged
	}
	trailer := make([]byte, trailerBytes)
	if _, err := file.ReadAt(trailer, size-trailerBytes); err != nil {
		return nil, err
	}
	checked, checksum := trailer[:trailerBytes-checksumBytes], trailer[trailerBytes-checksumBytes:]
	if crc32.Checksum(checked, castagnoli) != binary.LittleEndian.Uint32(checksum) {
		return nil, errDamaged
	}
	segment := &Segment{Contents: end.Contents, path: path, blocks: make([]blockRef, end.Blocks)}
	for i := range segment.blocks {
		ref := trailer[i*blockRefBytes:]
		segment.blocks[i] = blockRef{binary.LittleEndian.Uint32(ref), binary.LittleEndian.Uint32(ref[4:])}
	}
	return segment, nil
}
