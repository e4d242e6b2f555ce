package parquet

import (
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// leafWriter encodes one leaf. It holds a row group's pages until the row group ends.
type leafWriter struct {
	leaf
	page  *page
	total Summary
	group leafGroup
	// hasBloomFilter is set if each row group gets a bloom filter.
	hasBloomFilter bool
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
type encoder struct{ body, compressed []byte }

// compressPage returns a page as it is stored, with its header, and adds it to the totals.
// Snappy makes files larger than zstd does, in far less CPU time.
func (g *leafGroup) compressPage(e *encoder, header pageHeader, encoding format.Encoding, body []byte) []byte {
	e.compressed = s2.EncodeSnappy(e.compressed[:cap(e.compressed)], body)
	header.UncompressedPageSize = int32(len(body))
	header.CompressedPageSize = int32(len(e.compressed))
	head, _ := thrift.Marshal(compact, &header) // it fails only if its writer does
	g.meta.TotalUncompressedSize += int64(len(head) + len(body))
	g.meta.TotalCompressedSize += int64(len(head) + len(e.compressed))

	at := slices.IndexFunc(g.meta.EncodingStats, func(s format.PageEncodingStats) bool {
		return s.PageType == header.Type && s.Encoding == encoding
	})
	if at < 0 {
		at = len(g.meta.EncodingStats)
		first := format.PageEncodingStats{PageType: header.Type, Encoding: encoding}
		g.meta.EncodingStats = append(g.meta.EncodingStats, first)
	}
	g.meta.EncodingStats[at].Count++
	return slices.Concat(head, e.compressed)
}

// flush ends the page. rows is how many rows the row group has up to that point.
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
		encoding = format.RLEDictionary
		body = g.dictionary.appendIndexes(body)
	case w.physical == format.Boolean:
		distinct = p.values
		body = appendBits(body, p.values)
	default:
		distinct = p.values
		body = append(body, p.values...)
	}
	if w.hasBloomFilter {
		g.hashes = w.appendHashes(g.hashes, distinct)
	}
	nulls := int64(len(p.defs) - p.count)
	nans := w.countNaNs(p.values)
	g.summary.observe(&w.leaf, distinct)
	g.summary.Nulls += nulls
	g.summary.nans += nans
	g.meta.NumValues += int64(len(p.defs))

	location := format.PageLocation{Offset: g.meta.TotalCompressedSize, FirstRowIndex: g.rows}
	stored := g.compressPage(e, pageHeader{Type: format.DataPage, DataPageHeader: thrift.New(dataPageHeader{
		NumValues: int32(len(p.defs)), Encoding: encoding,
		DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
		Statistics: statistics{NullCount: nulls, NaNCount: w.nanCount(nans)},
	})}, encoding, body)
	location.CompressedPageSize = int32(len(stored))
	g.pages = append(g.pages, stored)
	g.index.PageLocations = append(g.index.PageLocations, location)
	g.rows = rows
	e.body = body
	if w.isHuge(len(p.defs), 0) {
		g.dictionary.indexes = nil
	}
	p.reset(&w.leaf)
}

// endGroup ends a row group with that number of rows, and returns the leaf's part, to be stored at the offset.
func (w *leafWriter) endGroup(e *encoder, rows, offset int64) leafGroup {
	w.flush(e, rows)
	g := w.group
	w.group = leafGroup{}
	w.total.join(&w.leaf, g.summary)

	g.meta.Type = w.physical
	g.meta.PathInSchema = w.path
	g.meta.Codec = format.Snappy
	g.meta.Statistics = g.summary.statistics(&w.leaf)
	g.meta.Encoding = []format.Encoding{format.Plain, format.RLE}
	g.meta.DataPageOffset = offset
	if n := g.dictionary.entries; n > 0 {
		header := pageHeader{Type: format.DictionaryPage}
		header.DictionaryPageHeader = thrift.New(format.DictionaryPageHeader{NumValues: int32(n)})
		g.pages = slices.Insert(g.pages, 0, g.compressPage(e, header, format.Plain, g.dictionary.values))
		g.meta.Encoding = append(g.meta.Encoding, format.RLEDictionary)
		g.meta.DictionaryPageOffset = offset
		g.meta.DataPageOffset = offset + int64(len(g.pages[0]))
	}
	for i := range g.index.PageLocations {
		g.index.PageLocations[i].Offset += g.meta.DataPageOffset
	}
	return g
}
