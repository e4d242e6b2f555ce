package parquet

import (
	"slices"
	"sort"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// leafReader walks the pages of one leaf.
type leafReader struct {
	leaf
	source *source
	pages  []location // that are still ahead
	// rowBytes and totalBytes are about what one row takes in memory, and what all do.
	rowBytes, totalBytes int64

	// The page at hand ends before the row end. The next of its rows, entries and
	// values are at row, entry and value.
	row, end     int64
	entry, value int
	body         []byte
	defs, reps   []int32
	full         bool    // every entry has a value
	fixed        []byte  // its values, if they have a width
	strings      strings // or if they are PLAIN strings
	indexes      []int32 // or else their places in the dictionary
	indexed      bool
	dictionary   strings
	dictionaryAt int64

	// taken is what the last spans held. Its strings are bare, and end at ends.
	taken page
	ends  []int32
}

// location is where a page is, in the file and among the rows.
type location struct {
	offset, size int64
	rows         Span
	meta         *format.ColumnMetaData
	weight       int64 // in memory, or 0 until it is needed
}

func (r *leafReader) locate(footer *format.FileMetaData, leaf int) error {
	var start int64
	for g := range footer.RowGroups {
		group := &footer.RowGroups[g]
		column, end := &group.Columns[leaf], start+group.NumRows
		var index format.OffsetIndex
		if err := r.source.decode(column.OffsetIndexOffset, int64(column.OffsetIndexLength), &index); err != nil {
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
				offset: p.Offset, size: int64(p.CompressedPageSize), meta: &column.MetaData,
				rows: Span{start + p.FirstRowIndex, end},
			})
		}
		r.totalBytes += r.weight(column.MetaData.NumValues, column.MetaData.TotalUncompressedSize)
		const hiddenBytes = 16 // by a dictionary, or by nulls
		r.rowBytes, start = max(r.rowBytes, column.MetaData.TotalUncompressedSize/group.NumRows, hiddenBytes), end
	}
	return nil
}

// strings is PLAIN strings, and where each ends.
type strings struct {
	plain []byte
	ends  []int32 // after a leading 0
}

func (s *strings) index(plain []byte) {
	s.plain, s.ends = plain, append(s.ends[:0], 0)
	for rest := plain; len(rest) > 0; s.ends = append(s.ends, int32(len(plain)-len(rest))) {
		_, rest = cut(rest)
	}
}

func (s *strings) at(i int32) []byte { return s.plain[s.ends[i]+4 : s.ends[i+1]] }

var unzstd, _ = zstd.NewReader(nil) // it fails only for a bad option

// maxSnappyRatio is above the most that Snappy can shrink data: 64 bytes to 3.
const maxSnappyRatio = 22

// unseal reads a page, and decompresses it into the memory of dst.
func (r *leafReader) unseal(dst []byte, offset, size int64, codec format.CompressionCodec) (header format.PageHeader, body []byte, err error) {
	sealed, err := r.source.read(offset, size)
	if err == nil {
		err = thrift.NewDecoder(compact.NewReaderFromBytes(sealed)).Decode(&header)
	}
	if err != nil {
		return header, nil, err
	}
	packed := sealed[len(sealed)-int(header.CompressedPageSize):]
	if codec == format.Zstd {
		body, err = unzstd.DecodeAll(packed, dst[:0])
		return header, body, err
	}
	unpacked, err := s2.DecodedLen(packed)
	if err != nil || unpacked != int(header.UncompressedPageSize) || unpacked > maxSnappyRatio*len(packed) {
		return header, nil, errCounts
	}
	body, err = s2.Decode(dst[:cap(dst)], packed)
	return header, body, err
}

// turnTo makes the page that holds the row the one at hand.
func (r *leafReader) turnTo(row int64) error {
	r.pages = r.pages[sort.Search(len(r.pages), func(i int) bool { return r.pages[i].rows.To > row }):]
	p := r.pages[0]
	header, body, err := r.unseal(r.body, p.offset, p.size, p.meta.Codec)
	if err != nil {
		return err
	}
	n := int(header.DataPageHeader.V.NumValues)
	// Each entry past the first of its row takes at least a bit, for its repetition level.
	if rows := p.rows.To - p.rows.From; int64(n) < rows || int64(n) > rows+int64(8*len(body)) || row < p.rows.From {
		return errCounts
	}
	r.row, r.end, r.entry, r.value, r.body = p.rows.From, p.rows.To, 0, 0, body
	r.reps, body = readLevels(r.reps, body, r.maxRep, n)
	r.defs, body = readLevels(r.defs, body, r.maxDef, n)
	r.full = r.defs[0] == r.maxDef && slices.Equal(r.defs[1:], r.defs[:n-1])

	switch r.indexed = header.DataPageHeader.V.Encoding != format.Plain; {
	case r.indexed:
		r.indexes = readRuns(r.indexes, body[1:], int(body[0]), r.values(r.defs))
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
	_, plain, err := r.unseal(r.dictionary.plain, meta.DictionaryPageOffset, meta.DataPageOffset-meta.DictionaryPageOffset, meta.Codec)
	if r.dictionary.plain = plain; r.width == 0 {
		r.dictionary.index(plain)
	}
	r.dictionaryAt = meta.DictionaryPageOffset
	return err
}

// values counts those of the page's entries that have one.
func (r *leafReader) values(defs []int32) (n int) {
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

// advance moves on to a row of the page at hand, or to its end.
func (r *leafReader) advance(row int64) {
	next := r.entry + int(row-r.row)
	if r.maxRep > 0 && int64(len(r.reps)-r.entry) != r.end-r.row {
		next = r.entry
		for range row - r.row {
			for next++; next < len(r.reps) && r.reps[next] > 0; {
				next++
			}
		}
	}
	r.row, r.entry, r.value = row, next, r.value+r.values(r.defs[r.entry:next])
}

// take fills taken with the spans' entries.
func (r *leafReader) take(spans []Span) error {
	for _, s := range spans {
		for from := s.From; from < s.To; from = r.row {
			if from >= r.end {
				if err := r.turnTo(from); err != nil {
					return err
				}
			}
			r.advance(from)
			entry, value := r.entry, r.value
			r.advance(min(s.To, r.end))
			r.keep(entry, value)
		}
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

// keep takes what the page has from an entry and its value up to where the reader is.
func (r *leafReader) keep(entry, value int) {
	t := &r.taken
	if t.defs = append(t.defs, r.defs[entry:r.entry]...); r.maxRep > 0 {
		t.reps = append(t.reps, r.reps[entry:r.entry]...)
	}
	switch t.count += r.value - value; {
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
