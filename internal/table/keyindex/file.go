package keyindex

import (
	"fmt"
	"runtime"

	"github.com/frazil-io/frazil/internal/system/disk"
)

// file is an open file of entries, sorted by hash. It never changes.
type file struct {
	footer
	path   string
	bytes  int64
	layout layout
	pages  pages
	// wins is nil for a file that was written since the index was opened. An older file may have entries that no
	// later entry hides although they lost, because the deletes that took their keys have expired meanwhile.
	wins func(seq uint64) bool
}

func openFile(files disk.FS, path string) (*file, error) {
	opened, err := files.Open(path)
	if err != nil {
		return nil, err
	}
	f := &file{path: path}
	var sums []byte
	sums, f.bytes, err = readTail(opened, &f.footer)
	f.layout = newLayout(f.BucketWidth, f.Packed)
	if err == nil && (f.BucketWidth == 0 || len(f.Headers) != f.layout.blocks()) {
		err = fmt.Errorf("%w: its footer lists the wrong blocks", ErrDamaged)
	}
	if err != nil {
		_ = opened.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	f.pages = newPages(opened, sums)
	return f, nil
}

// blockStart returns the offset of a block's first entry.
func (f *file) blockStart(block int) int {
	if block == 0 {
		return 0
	}
	return f.Headers[block-1] + bucketsPerBlock*headerBytes
}

// groupKeys is how many keys are probed together: enough to keep the memory
// bus busy, and few enough that what they load stays in the processor's cache.
const groupKeys = 32

// probe is the search for one key.
type probe struct {
	hash   Hash
	winner *Entry
	// isDone is set once the newest entry of the key has been found.
	isDone bool

	bucket int
	// view is the bucket's header, and then its entries, which begin at firstBit. It is nil if there are none to read.
	view            []byte
	firstBit, count uint
}

// probe looks for a group of keys. Each step starts all of their loads from memory before the next needs any.
func (f *file) probe(group []probe) (err error) {
	for i := range group {
		p := &group[i]
		p.bucket = f.layout.bucketOf(p.hash)
		start := f.Headers[p.bucket/bucketsPerBlock] + p.bucket%bucketsPerBlock*headerBytes
		if p.view, err = f.pages.view(start, start+headerBytes); err != nil {
			return err
		}
	}
	warm(group)
	for i := range group {
		p := &group[i]
		h := (*header)(p.view)
		p.view = nil
		if !h.mayHave(p.hash) {
			continue
		}
		first, count := h.entries()
		p.firstBit = first * f.layout.entry % 8
		p.count = count
		start := f.blockStart(p.bucket / bucketsPerBlock)
		end := start + int((first+count)*f.layout.entry/8) + readAheadBytes
		if p.view, err = f.pages.view(start+int(first*f.layout.entry/8), end); err != nil {
			return err
		}
	}
	warm(group)
	for i := range group {
		if group[i].view != nil {
			f.search(&group[i])
		}
	}
	return nil
}

// warm pulls the probes' views into the processor's cache.
func warm(group []probe) {
	const lineBytes = 64
	var sum byte
	for i := range group {
		view := group[i].view
		for at := 0; at < len(view); at += lineBytes {
			sum += view[at]
		}
	}
	runtime.KeepAlive(sum) // or the compiler would leave the loads out
}

func (f *file) search(p *probe) {
	var it item
	for i := range p.count {
		bit := p.firstBit + i*f.layout.entry
		if uint32(bitsAt(p.view, bit, lowBits)) != p.hash.low {
			continue
		}
		f.layout.unpack(p.view, bit, p.bucket, &it)
		if it.hash == p.hash {
			p.isDone = true
			if f.wins == nil || f.wins(it.Seq) {
				*p.winner = it.Entry
			}
			return
		}
	}
}

// sorted returns a source of the entries. It reads the file and not its
// mapping, so that it adds nothing to the memory of the process.
func (f *file) sorted() source {
	const batchItems = 512
	var (
		buffer, block []byte
		items         []item
		bucket        int
	)
	return func() (_ []item, err error) {
		items = items[:0]
		for ; len(items) < batchItems && bucket < f.layout.buckets(); bucket++ {
			at, place := bucket/bucketsPerBlock, bucket%bucketsPerBlock
			if place == 0 {
				end := f.Headers[at] + f.layout.bucketsIn(at)*headerBytes
				if block, err = f.pages.read(&buffer, f.blockStart(at), end); err != nil {
					return nil, readError{fmt.Errorf("%s: %w", f.path, err)}
				}
			}
			first, count := (*header)(block[f.Headers[at]-f.blockStart(at)+place*headerBytes:]).entries()
			for i := first; i < first+count; i++ {
				items = append(items, item{})
				f.layout.unpack(block, i*f.layout.entry, bucket, &items[len(items)-1])
			}
		}
		return items, nil
	}
}

// readError tells a merge's failure to read a file from its failure to write one.
type readError struct{ error }

func (e readError) Unwrap() error { return e.error }
