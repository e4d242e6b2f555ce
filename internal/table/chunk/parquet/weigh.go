package parquet

import (
	"sort"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// Exceeds reports whether the rows of the spans take more memory than bytes, by an estimate.
// RowBytes is only a mean: a file of small rows may have a few huge ones, and a long list of
// nulls or of one value takes next to nothing on disk. So this goes by the headers of the pages.
func (r *Reader) Exceeds(spans []Span, bytes int64) (_ bool, err error) {
	defer recoverDamage(&err)
	if r.totalBytes <= bytes {
		return false, nil
	}
	for _, leaves := range r.leaves {
		for i := range leaves {
			weight, err := leaves[i].weigh(spans)
			bytes -= weight
			if bytes < 0 || err != nil {
				return true, err
			}
		}
	}
	return false, nil
}

// weight estimates the memory that some entries of a row group take, given their stored bytes before compression.
func (r *leafReader) weight(group *format.ColumnMetaData, entries, stored int64) int64 {
	if r.isSparse { // It may be far from sparse in this row group.
		const runsBytes = 32 // a value, the nulls before it, and the ends of both
		values := entries * countSet(group) / max(group.NumValues, 1)
		return stored + values*(runsBytes+maxEntryBytes/4)
	}
	const levelBytes, offsetBytes = 4, 4
	entryBytes := int64(levelBytes + max(r.width, offsetBytes))
	if r.maxRep > 0 {
		entryBytes += levelBytes
		if r.width == 0 {
			entryBytes += maxEntryBytes / 4 // a dictionary stores a string once, however often it occurs
		}
	}
	return stored + entries*entryBytes
}

// weigh returns the spans' share of the weight of the pages that hold them.
func (r *leafReader) weigh(spans []Span) (weight int64, err error) {
	if r.isSparse { // A file may have thousands of these, so each is weighed once for the spans' whole range.
		spans = []Span{{spans[0].From, spans[len(spans)-1].To}}
	}
	pages := r.pages
	for _, s := range spans {
		if pages[0].rows.To <= s.From {
			pages = pages[sort.Search(len(pages), func(i int) bool { return pages[i].rows.To > s.From }):]
		}
		for i := 0; i < len(pages) && pages[i].rows.From < s.To; i++ {
			p := &pages[i]
			if p.weight == 0 {
				if p.weight, err = r.readWeight(p); err != nil {
					return 0, err
				}
			}
			weight += p.weight * (min(s.To, p.rows.To) - max(s.From, p.rows.From)) / (p.rows.To - p.rows.From)
		}
	}
	return weight, nil
}

func (r *leafReader) readWeight(p *location) (int64, error) {
	const maxHeaderBytes = 128 // Our data pages' headers have only numbers.
	start, err := r.source.read(p.offset, min(p.size, maxHeaderBytes))
	if err != nil {
		return 0, err
	}
	var header format.PageHeader
	if err := thrift.NewDecoder(compact.NewReaderFromBytes(start)).Decode(&header); err != nil {
		return p.size, nil // The header is longer than that, or is damaged, which reading the page will report.
	}
	return r.weight(p.meta, int64(header.DataPageHeader.V.NumValues), int64(header.UncompressedPageSize)), nil
}
