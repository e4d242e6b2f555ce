package keyindex

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"sync/atomic"

	"github.com/frazil-io/frazil/internal/system/disk"
)

// ErrDamaged means that a file of a key index is not as it was written.
var ErrDamaged = errors.New("the key index is damaged")

const (
	pageBytes = 4096
	sumBytes  = 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// pages reads the body of a file, and gives out no byte of a page that has not matched
// its checksum. So a file is checked as it is used, and opening it reads only its end.
type pages struct {
	file disk.ReadFile
	sums []byte
	// mapped is the body in memory, or nil. isChecked has a bit for each of its pages.
	mapped    []byte
	isChecked []atomic.Uint32
}

func newPages(file disk.ReadFile, sums []byte) pages {
	count := len(sums) / sumBytes
	return pages{
		file: file, sums: sums, mapped: mapFile(file, count*pageBytes), isChecked: make([]atomic.Uint32, count/32+1),
	}
}

func (p *pages) check(page int, contents []byte) error {
	if crc32.Checksum(contents[:pageBytes], castagnoli) != binary.LittleEndian.Uint32(p.sums[page*sumBytes:]) {
		return fmt.Errorf("%w: page %d has the wrong checksum", ErrDamaged, page)
	}
	return nil
}

// view returns the bytes from start up to end. They are good until close.
func (p *pages) view(start, end int) ([]byte, error) {
	if p.mapped == nil {
		return p.read(new([]byte), start, end)
	}
	for page := uint(start) / pageBytes; page*pageBytes < uint(end); page++ {
		word, bit := &p.isChecked[page/32], uint32(1)<<(page%32)
		if word.Load()&bit == 0 {
			if err := p.check(int(page), p.mapped[page*pageBytes:]); err != nil {
				return nil, err
			}
			word.Or(bit)
		}
	}
	return p.mapped[start:end], nil
}

// read copies the bytes from start up to end into the buffer, which it may grow. It may run during close.
func (p *pages) read(buffer *[]byte, start, end int) ([]byte, error) {
	first := start / pageBytes
	size := (end+pageBytes-1)/pageBytes*pageBytes - first*pageBytes
	if cap(*buffer) < size {
		*buffer = make([]byte, size, size+size/8) // the next block may be a little larger
	}
	*buffer = (*buffer)[:size]
	if _, err := p.file.ReadAt(*buffer, int64(first)*pageBytes); err != nil {
		return nil, err
	}
	for at := 0; at < size; at += pageBytes {
		if err := p.check(first+at/pageBytes, (*buffer)[at:]); err != nil {
			return nil, err
		}
	}
	return (*buffer)[start%pageBytes:][:end-start], nil
}

func (p *pages) close() {
	if p.mapped != nil {
		unmap(p.mapped)
	}
	_ = p.file.Close() // it was only read
}

// pageWriter writes the body of a file, and sums its pages.
type pageWriter struct {
	file    disk.WriteFile
	written int
	sum     uint32 // of the last page so far
	sums    []byte
}

func (w *pageWriter) write(contents []byte) error {
	if _, err := w.file.Write(contents); err != nil {
		return err
	}
	for len(contents) > 0 {
		n := min(len(contents), pageBytes-w.written%pageBytes)
		w.sum = crc32.Update(w.sum, castagnoli, contents[:n])
		w.written += n
		contents = contents[n:]
		if w.written%pageBytes == 0 {
			w.sums = binary.LittleEndian.AppendUint32(w.sums, w.sum)
			w.sum = 0
		}
	}
	return nil
}

// finish fills the last page.
func (w *pageWriter) finish() error { return w.write(make([]byte, -w.written&(pageBytes-1))) }
