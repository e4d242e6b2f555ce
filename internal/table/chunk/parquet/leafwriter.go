package parquet

import (
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// leafWriter encodes one leaf. It holds a row group's pages until that ends.
type leafWriter struct {
	leaf
	page  *page
	total Summary
	group leafGroup
	// filtered is set if each row group gets a bloom filter.
	filtered bool
}

// leafGroup is a leaf's part of the open row group.
type leafGroup struct {
	pages      [][]byte
	index      format.OffsetIndex // its offsets count from the first page
	rows       int64              // in those pages
	meta       columnMetaData
	summary    Summary
	dictionary dictionary
	hashes     []uint64 // for the bloom filter
}

// encoder is the buffers that a file's leaves share.
type encoder struct{ body, packed []byte }

// seal returns a page as it is stored, and counts it. Snappy makes files larger
// than zstd does, in far less CPU time.
func (g *leafGroup) seal(e *encoder, header pageHeader, encoding format.Encoding, body []byte) []byte {
	e.packed = s2.EncodeSnappy(e.packed[:cap(e.packed)], body)
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(body)), int32(len(e.packed))
	head, _ := thrift.Marshal(compact, &header) // it fails only to write
	g.meta.TotalUncompressedSize += int64(len(head) + len(body))
	g.meta.TotalCompressedSize += int64(len(head) + len(e.packed))

	at := slices.IndexFunc(g.meta.EncodingStats, func(s format.PageEncodingStats) bool { return s.PageType == header.Type && s.Encoding == encoding })
	if at < 0 {
		at, g.meta.EncodingStats = len(g.meta.EncodingStats), append(g.meta.EncodingStats, format.PageEncodingStats{PageType: header.Type, Encoding: encoding})
	}
	g.meta.EncodingStats[at].Count++
	return slices.Concat(head, e.packed)
}

// flush ends the page, after so many rows of the group.
func (w *leafWriter) flush(e *encoder, rows int64) {
	p, g := w.page, &w.group
	if len(p.defs) == 0 {
		return
	}
	body := appendLevels(appendLevels(e.body[:0], p.reps, w.maxRep), p.defs, w.maxDef)
	encoding := format.Plain
	distinct, indexed := g.dictionary.encode(&w.leaf, p)
	switch {
	case indexed:
		encoding, body = format.RLEDictionary, g.dictionary.appendIndexes(body)
	case w.physical == format.Boolean:
		distinct, body = p.values, appendBits(body, p.values)
	default:
		distinct, body = p.values, append(body, p.values...)
	}
	if w.filtered {
		g.hashes = w.appendHashes(g.hashes, distinct)
	}
	nulls, nans := int64(len(p.defs)-p.count), w.countNaNs(p.values)
	g.summary.observe(&w.leaf, distinct)
	g.summary.Nulls += nulls
	g.summary.nans += nans
	g.meta.NumValues += int64(len(p.defs))

	location := format.PageLocation{Offset: g.meta.TotalCompressedSize, FirstRowIndex: g.rows}
	sealed := g.seal(e, pageHeader{Type: format.DataPage, DataPageHeader: thrift.New(dataPageHeader{
		NumValues: int32(len(p.defs)), Encoding: encoding, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
		Statistics: statistics{NullCount: nulls, NaNCount: w.nanCount(nans)},
	})}, encoding, body)
	location.CompressedPageSize = int32(len(sealed))
	g.pages, g.index.PageLocations = append(g.pages, sealed), append(g.index.PageLocations, location)
	g.rows, e.body = rows, body
	if w.isHuge(len(p.defs), 0) {
		g.dictionary.indexes = nil
	}
	p.reset(&w.leaf)
}

// endGroup returns the leaf's part of a row group of so many rows, to be stored at the offset.
func (w *leafWriter) endGroup(e *encoder, rows, offset int64) leafGroup {
	w.flush(e, rows)
	g := w.group
	w.group = leafGroup{}
	w.total.join(&w.leaf, g.summary)

	g.meta.Type, g.meta.PathInSchema, g.meta.Codec = w.physical, w.path, format.Snappy
	g.meta.Statistics = g.summary.statistics(&w.leaf)
	g.meta.Encoding, g.meta.DataPageOffset = []format.Encoding{format.Plain, format.RLE}, offset
	if n := g.dictionary.entries; n > 0 {
		header := pageHeader{Type: format.DictionaryPage}
		header.DictionaryPageHeader = thrift.New(format.DictionaryPageHeader{NumValues: int32(n)})
		g.pages = slices.Insert(g.pages, 0, g.seal(e, header, format.Plain, g.dictionary.values))
		g.meta.Encoding = append(g.meta.Encoding, format.RLEDictionary)
		g.meta.DictionaryPageOffset, g.meta.DataPageOffset = offset, offset+int64(len(g.pages[0]))
	}
	for i := range g.index.PageLocations {
		g.index.PageLocations[i].Offset += g.meta.DataPageOffset
	}
	return g
}
