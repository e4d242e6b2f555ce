package valueindex

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/system/disk"
)

// A run's file has its sections, then a sectionRecord and the first value of each, then a footer, and then the
// CRC-32C of all that follows the sections. Numbers are little-endian.
//
// A file is never synced. What a crash tears fails its checksum, and is built again.
const (
	// Suffix ends the name of every run's file.
	Suffix = ".values"

	formatVersion = 1
	checksumBytes = 4
)

var errBadTrailer = errors.New("the file is damaged, or is another index's")

type sectionRecord struct {
	FirstSeq                    uint64
	Bytes, Checksum, ValueBytes uint32
	Blocks, SharedBytes         uint16
}

type footer struct {
	Contents
	Identity uint64
	// SectionsEnd is the offset at which the sections end.
	SectionsEnd int64
	Version     uint32
}

func filePrefix(identity uint64) string { return fmt.Sprintf("%016x-", identity) }

// OwnsFile reports whether the name is that of a file of the index.
func (x *Index) OwnsFile(name string) bool {
	return strings.HasPrefix(name, filePrefix(x.config.Identity)) && strings.HasSuffix(name, Suffix)
}

// writeFile is writeInMemory for a run with a file.
func (x *Index) writeFile(contents Contents, fill func(*runWriter) error) (*Run, error) {
	// No name is used twice, because the removal of a file may be put off.
	name := fmt.Sprintf("%s%016x%s", filePrefix(x.config.Identity), rand.Uint64(), Suffix)
	path := filepath.Join(x.config.Dir, name)
	file, err := x.config.FS.Create(path)
	if err != nil {
		x.config.Remove(path)
		return nil, err
	}
	buffered := bufio.NewWriterSize(file, 128<<10)
	w := runWriter{to: buffered}
	if err = fill(&w); err == nil {
		w.endSection()
		contents.Doubtful = w.doubtful
		w.write(encodeTrailer(w.sections, footer{contents, x.config.Identity, w.written, formatVersion}))
		err = cmp.Or(w.err, buffered.Flush())
	}
	var r *Run
	if err = errors.Join(err, file.Close()); err == nil {
		r, err = x.openFile(path)
	}
	if err != nil {
		x.config.Remove(path)
	}
	return r, err
}

func encodeTrailer(sections []section, end footer) (trailer []byte) {
	// binary.Append fails only for a type without a fixed size.
	for _, s := range sections {
		record := sectionRecord{s.first.Seq, s.bytes, s.checksum, uint32(len(s.first.Value)), s.blocks, s.sharedBytes}
		trailer, _ = binary.Append(trailer, binary.LittleEndian, record)
		trailer = append(trailer, s.first.Value...)
	}
	trailer, _ = binary.Append(trailer, binary.LittleEndian, end)
	return binary.LittleEndian.AppendUint32(trailer, crc32.Checksum(trailer, castagnoli))
}

// openFile reads and checks a file's trailer. Each section is checked when it is first read.
// The caller must release the run.
func (x *Index) openFile(path string) (*Run, error) {
	file, err := x.config.FS.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	r := &Run{index: x, path: path}
	if r.Bytes, err = file.Seek(0, io.SeekEnd); err != nil {
		return nil, err
	}
	if err := r.readTrailer(file); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	r.holders.Store(1)
	return r, nil
}

func (r *Run) readTrailer(file io.ReaderAt) error {
	var end footer
	footerBytes := int64(binary.Size(end) + checksumBytes)
	if r.Bytes < footerBytes {
		return errBadTrailer
	}
	last := io.NewSectionReader(file, r.Bytes-footerBytes, footerBytes)
	if err := binary.Read(last, binary.LittleEndian, &end); err != nil {
		return err
	}
	isPlausible := end.SectionsEnd >= 0 && end.SectionsEnd <= r.Bytes-footerBytes
	if end.Version != formatVersion || end.Identity != r.index.config.Identity || !isPlausible {
		return errBadTrailer
	}
	trailer := make([]byte, r.Bytes-end.SectionsEnd)
	if _, err := file.ReadAt(trailer, end.SectionsEnd); err != nil {
		return err
	}
	checked, checksum := trailer[:len(trailer)-checksumBytes], trailer[len(trailer)-checksumBytes:]
	if crc32.Checksum(checked, castagnoli) != binary.LittleEndian.Uint32(checksum) {
		return errBadTrailer
	}
	r.Contents = end.Contents
	records := bytes.NewBuffer(trailer[:int64(len(trailer))-footerBytes])
	var (
		sections []section
		offset   int64
	)
	for records.Len() > 0 {
		var s sectionRecord
		if err := binary.Read(records, binary.LittleEndian, &s); err != nil {
			return err
		}
		first := Position{records.Next(int(s.ValueBytes)), s.FirstSeq}
		sections = append(sections, section{first, offset, s.Bytes, s.Checksum, s.Blocks, s.SharedBytes})
		offset += int64(s.Bytes)
	}
	r.setSections(sections)
	return nil
}

// readSection reads and checks a section, into the buffer if there is one. Without one, it also tries to map the file
// for the next read. No run keeps its file open, so that any number of indexes take no file descriptors.
func (r *Run) readSection(s *section, buffer *[]byte) ([]byte, error) {
	isSearch := buffer == nil
	if isSearch {
		buffer = new([]byte)
	}
	*buffer = slices.Grow((*buffer)[:0], int(s.bytes))[:s.bytes]
	file, err := r.index.config.FS.Open(r.path)
	if disk.IsOutOfDescriptors(err) {
		return nil, err
	}
	if err == nil {
		if _, err = file.ReadAt(*buffer, s.offset); err == nil && isSearch {
			r.tryMap(file)
		}
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return nil, r.noteDamage(err)
	}
	return *buffer, r.check(s, *buffer)
}

// Load takes over those of the named files that are the index's, and that an earlier process left. It removes each that
// cannot be read, that another has replaced, or that is of a later snapshot than the one with the id.
func (x *Index) Load(names []string, snapshotID uint64) {
	var found []*Run
	for _, name := range names {
		if !x.OwnsFile(name) {
			continue
		}
		path := filepath.Join(x.config.Dir, name)
		r, err := x.openFile(path)
		if err != nil {
			x.config.Remove(path)
			continue
		}
		defer r.Release()
		found = append(found, r)
	}
	// Of the runs that start at one seq, the longest and latest comes first.
	slices.SortFunc(found, func(a, b *Run) int {
		return cmp.Or(cmp.Compare(a.First, b.First), cmp.Compare(b.End, a.End), cmp.Compare(b.AsOf, a.AsOf))
	})
	for _, r := range found {
		if r.AsOf <= snapshotID {
			x.Append(r)
		}
	}
}
