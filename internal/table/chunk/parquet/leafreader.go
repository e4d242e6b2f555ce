package parquet

import (
	"slices"
	"sort"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/frazil-io/frazil/internal/column"
)

// leafReader walks the pages of one leaf.
type leafReader struct {
	leaf
	source *source
	pages  []location // that are still ahead
	// rowBytes and totalBytes are about what one row takes in memory, and what all do.
	rowBytes, totalBytes int64
	// isSparse is set if the leaf is read as a sparse column.
	isSparse bool

	// These describe the current page, which ends just before the row numbered end.
	// row, entry and value are the positions of the next row, entry and value to read.
	row, end     int64
	entry, value int
	body         []byte
	defs, reps   []int32 // empty if each row is one value
	present      []int32 // in place of defs in a sparse leaf: the entries that have a value
	full         bool    // every entry has a value
	fixed        []byte  // its values, if they have a width
	strings      strings // or if they are PLAIN strings
	indexes      []int32 // or else their places in the dictionary
	indexed      bool
	dictionary   strings
	dictionaryAt int64

	// taken is what the last spans held. Its strings have no length before them: ends says where each ends.
	taken page
	ends  []int32
}

// page is some entries of one leaf, as they were read.
type page struct {
	defs, reps []int32
	values     []byte
	count      int // of values
	// unlisted counts the last entries, which have values and are not in defs. If no entry is null, none needs to be.
	unlisted int
}

func (p *page) listLevels(maxDef int32) {
	for ; p.unlisted > 0; p.unlisted-- {
		p.defs = append(p.defs, maxDef)
	}
}

func (p *page) reset(l *leaf) {
	if l.isHuge(len(p.defs), len(p.values)) {
		*p = page{}
	}
	*p = page{defs: p.defs[:0], reps: p.reps[:0], values: p.values[:0]}
}

// location is where a page is, in the file and among the rows.
type location struct {
	offset, size int64
	rows         Span
	meta         *format.ColumnMetaData
	weight       int64 // in memory, or 0 until it is needed
}

// locate finds the leaf's pages in the offset indexes of the file.
func (r *leafReader) locate(footer *format.FileMetaData, leaf int, canBeSparse bool) error {
	var rows, values int64
	for g := range footer.RowGroups {
		rows += footer.RowGroups[g].NumRows
		values += countSet(&footer.RowGroups[g].Columns[leaf].MetaData)
	}
	mostRuns := 2*values + 1 // each value may have nulls before it
	r.isSparse = canBeSparse && column.IsWorthSparse(int(rows), int(mostRuns))
	var start int64
	for g := range footer.RowGroups {
		group := &footer.RowGroups[g]
		part := &group.Columns[leaf]
		end := start + group.NumRows
		var index format.OffsetIndex
		if err := r.source.decode(part.OffsetIndexOffset, int64(part.OffsetIndexLength), &index); err != nil {
			return err
		}
		for i, p := range index.PageLocations {
			if p.FirstRowIndex >= group.NumRows || i == 0 && p.FirstRowIndex != 0 ||
				i > 0 && p.FirstRowIndex <= index.PageLocations[i-1].FirstRowIndex {
				return errCounts
			}
			if i > 0 {
				r.pages[len(r.pages)-1].rows.To = start + p.FirstRowIndex
			}
			r.pages = append(r.pages, location{
				offset: p.Offset, size: int64(p.CompressedPageSize), meta: &part.MetaData,
				rows: Span{start + p.FirstRowIndex, end},
			})
		}
		r.totalBytes += r.weight(&part.MetaData, part.MetaData.NumValues, part.MetaData.TotalUncompressedSize)
		const minRowBytes = 16 // a dictionary or nulls make a row smaller on disk than in memory
		r.rowBytes = max(r.rowBytes, part.MetaData.TotalUncompressedSize/group.NumRows, minRowBytes)
		start = end
	}
	return nil
}

// countSet returns how many of a leaf's entries in a row group are not null.
func countSet(group *format.ColumnMetaData) int64 {
	return group.NumValues - group.Statistics.NullCount
}

// strings is PLAIN strings, and where each ends.
type strings struct {
	plain []byte
	ends  []int32 // after a leading 0
}

func (s *strings) index(plain []byte) {
	s.plain = plain
	s.ends = append(s.ends[:0], 0)
	for rest := plain; len(rest) > 0; {
		_, rest = cut(rest)
		s.ends = append(s.ends, int32(len(plain)-len(rest)))
	}
}

func (s *strings) at(i int32) []byte { return s.plain[s.ends[i]+4 : s.ends[i+1]] }

var zstdDecoder, _ = zstd.NewReader(nil) // it fails only for a bad option

// maxSnappyRatio is above the most that Snappy can shrink data: 64 bytes to 3.
const maxSnappyRatio = 22

// readPage reads a page, and decompresses it into the memory of dst.
func (r *leafReader) readPage(
	dst []byte, offset, size int64, codec format.CompressionCodec,
) (header format.PageHeader, body []byte, err error) {
	stored, err := r.source.read(offset, size)
	if err == nil {
		err = thrift.NewDecoder(compact.NewReaderFromBytes(stored)).Decode(&header)
	}
	if err != nil {
		return header, nil, err
	}
	compressed := stored[len(stored)-int(header.CompressedPageSize):]
	if codec == format.Zstd {
		body, err = zstdDecoder.DecodeAll(compressed, dst[:0])
		return header, body, err
	}
	decodedBytes, err := s2.DecodedLen(compressed)
	if err != nil || decodedBytes != int(header.UncompressedPageSize) || decodedBytes > maxSnappyRatio*len(compressed) {
		return header, nil, errCounts
	}
	body, err = s2.Decode(dst[:cap(dst)], compressed)
	return header, body, err
}

// seekPage makes the page that holds the row the current page.
func (r *leafReader) seekPage(row int64) error {
	r.pages = r.pages[sort.Search(len(r.pages), func(i int) bool { return r.pages[i].rows.To > row }):]
	p := r.pages[0]
	header, body, err := r.readPage(r.body, p.offset, p.size, p.meta.Codec)
	if err != nil {
		return err
	}
	n := int(header.DataPageHeader.V.NumValues)
	// Each entry past the first of its row takes at least a bit, for its repetition level.
	if rows := p.rows.To - p.rows.From; int64(n) < rows || int64(n) > rows+int64(8*len(body)) || row < p.rows.From {
		return errCounts
	}
	r.row, r.end = p.rows.From, p.rows.To
	r.entry, r.value = 0, 0
	r.body = body
	if r.isSparse {
		r.present, body = readPresent(r.present, body, n)
	} else if rest, ok := cutFullLevels(body, &r.leaf, n); ok {
		r.defs, r.full, body = r.defs[:0], true, rest
	} else {
		r.reps, body = readLevels(r.reps, body, r.maxRep, n)
		r.defs, body = readLevels(r.defs, body, r.maxDef, n)
		r.full = r.defs[0] == r.maxDef && slices.Equal(r.defs[1:], r.defs[:n-1])
	}

	r.indexed = header.DataPageHeader.V.Encoding != format.Plain
	switch {
	case r.indexed && r.full:
		r.indexes = readRuns(r.indexes, body[1:], int(body[0]), n)
		return r.loadDictionary(p.meta)
	case r.indexed:
		r.indexes = readRuns(r.indexes, body[1:], int(body[0]), r.countValues(r.defs)+len(r.present))
		return r.loadDictionary(p.meta)
	case r.width == 0:
		r.strings.index(body)
	case r.physical == format.Boolean:
		r.fixed = r.fixed[:0]
		for i := range 8 * len(body) {
			r.fixed = append(r.fixed, body[i/8]>>(i%8)&1)
		}
	default:
		r.fixed = body
	}
	return nil
}

func (r *leafReader) loadDictionary(meta *format.ColumnMetaData) error {
	if r.dictionaryAt == meta.DictionaryPageOffset {
		return nil
	}
	size := meta.DataPageOffset - meta.DictionaryPageOffset
	_, plain, err := r.readPage(r.dictionary.plain, meta.DictionaryPageOffset, size, meta.Codec)
	r.dictionary.plain = plain
	if r.width == 0 {
		r.dictionary.index(plain)
	}
	r.dictionaryAt = meta.DictionaryPageOffset
	return err
}

// countValues returns how many of the entries with those definition levels have a value.
func (r *leafReader) countValues(defs []int32) (n int) {
	if r.full {
		return len(defs)
	}
	for _, def := range defs {
		if def == r.maxDef {
			n++
		}
	}
	return n
}

// advance moves on to a row of the current page, or to its end.
func (r *leafReader) advance(row int64) {
	next := r.entry + int(row-r.row)
	if r.maxRep > 0 && int64(len(r.reps)-r.entry) != r.end-r.row { // some row has more than one entry
		next = r.entry
		for range row - r.row {
			next++
			for next < len(r.reps) && r.reps[next] > 0 {
				next++
			}
		}
	}
	r.value += r.countValues(r.defs[r.entry:next])
	r.entry = next
	r.row = row
}

// take fills taken with the spans' entries.
func (r *leafReader) take(spans []Span) error {
	for _, s := range spans {
		for from := s.From; from < s.To; from = r.row {
			if from >= r.end {
				if err := r.seekPage(from); err != nil {
					return err
				}
			}
			if len(r.defs) == 0 { // Each row is one value.
				first := int(from - r.pages[0].rows.From)
				r.row = min(s.To, r.end)
				r.value = first + int(r.row-from)
				r.taken.unlisted += r.value - first
				r.keepValues(first)
				continue
			}
			r.taken.listLevels(r.maxDef)
			r.advance(from)
			entry, value := r.entry, r.value
			r.advance(min(s.To, r.end))
			r.keep(entry, value)
		}
	}
	if len(r.taken.defs) > 0 {
		r.taken.listLevels(r.maxDef)
	}
	return nil
}

// release forgets what was taken, and lets go of the buffers that a huge row has grown.
func (r *leafReader) release() {
	if r.isHuge(len(r.ends), 0) {
		r.ends = nil
	}
	r.taken.reset(&r.leaf)
	r.ends = r.ends[:0]
	if r.row == r.end && r.isHuge(len(r.defs), len(r.body)) {
		r.body, r.defs, r.reps, r.fixed, r.indexes, r.strings = nil, nil, nil, nil, nil, strings{}
	}
}

// keep adds to taken what the page has from the given entry and value up to the reader's position.
func (r *leafReader) keep(entry, value int) {
	t := &r.taken
	t.defs = append(t.defs, r.defs[entry:r.entry]...)
	if r.maxRep > 0 {
		t.reps = append(t.reps, r.reps[entry:r.entry]...)
	}
	r.keepValues(value)
}

// keepValues adds to taken the page's values from the given one up to the reader's position.
func (r *leafReader) keepValues(value int) {
	t := &r.taken
	t.count += r.value - value
	switch {
	case r.width == 0:
		r.keepStrings(value)
	case !r.indexed:
		t.values = append(t.values, r.fixed[value*r.width:r.value*r.width]...)
	case r.width == 4:
		t.values = appendNumbers[uint32](t.values, r.dictionary.plain, r.indexes[value:r.value])
	default:
		t.values = appendNumbers[uint64](t.values, r.dictionary.plain, r.indexes[value:r.value])
	}
}

func (r *leafReader) keepStrings(value int) {
	t := &r.taken
	for ; value < r.value; value++ {
		if r.indexed {
			t.values = append(t.values, r.dictionary.at(r.indexes[value])...)
		} else {
			t.values = append(t.values, r.strings.at(int32(value))...)
		}
		r.ends = append(r.ends, int32(len(t.values)))
	}
}
