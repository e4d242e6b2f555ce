package parquet

import (
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// The library's statistics lack nan_count, which Parquet requires in those of a float or a double.
// So the writer has its own types from the footer down to them, with just the fields that it sets.
// The numbers are those of parquet.thrift.

type fileMetaData struct {
	Version      int32                  `thrift:"1,required"`
	Schema       []format.SchemaElement `thrift:"2,required"`
	NumRows      int64                  `thrift:"3,required"`
	RowGroups    []rowGroup             `thrift:"4,required"`
	CreatedBy    string                 `thrift:"6,optional"`
	ColumnOrders []format.ColumnOrder   `thrift:"7,optional"`
}

type rowGroup struct {
	Columns             []columnChunk `thrift:"1,required"`
	TotalByteSize       int64         `thrift:"2,required"`
	NumRows             int64         `thrift:"3,required"`
	FileOffset          int64         `thrift:"5,optional"`
	TotalCompressedSize int64         `thrift:"6,optional"`
	Ordinal             int16         `thrift:"7,optional,writezero"`
}

type columnChunk struct {
	FileOffset        int64          `thrift:"2,required"`
	MetaData          columnMetaData `thrift:"3,optional"`
	OffsetIndexOffset int64          `thrift:"4,optional"`
	OffsetIndexLength int32          `thrift:"5,optional"`
}

type columnMetaData struct {
	Type                  format.Type                `thrift:"1,required"`
	Encoding              []format.Encoding          `thrift:"2,required"`
	PathInSchema          []string                   `thrift:"3,required"`
	Codec                 format.CompressionCodec    `thrift:"4,required"`
	NumValues             int64                      `thrift:"5,required"`
	TotalUncompressedSize int64                      `thrift:"6,required"`
	TotalCompressedSize   int64                      `thrift:"7,required"`
	DataPageOffset        int64                      `thrift:"9,required"`
	DictionaryPageOffset  int64                      `thrift:"11,optional"`
	Statistics            statistics                 `thrift:"12,optional,writezero"`
	EncodingStats         []format.PageEncodingStats `thrift:"13,optional"`
	BloomFilterOffset     int64                      `thrift:"14,optional"`
	BloomFilterLength     int32                      `thrift:"15,optional"`
}

type statistics struct {
	NullCount int64              `thrift:"3,writezero"`
	MaxValue  []byte             `thrift:"5"`
	MinValue  []byte             `thrift:"6"`
	NaNCount  thrift.Null[int64] `thrift:"9,optional"`
}

type pageHeader struct {
	Type                 format.PageType                          `thrift:"1,required"`
	UncompressedPageSize int32                                    `thrift:"2,required"`
	CompressedPageSize   int32                                    `thrift:"3,required"`
	DataPageHeader       thrift.Null[dataPageHeader]              `thrift:"5,optional"`
	DictionaryPageHeader thrift.Null[format.DictionaryPageHeader] `thrift:"7,optional"`
}

type dataPageHeader struct {
	NumValues               int32           `thrift:"1,required"`
	Encoding                format.Encoding `thrift:"2,required"`
	DefinitionLevelEncoding format.Encoding `thrift:"3,required"`
	RepetitionLevelEncoding format.Encoding `thrift:"4,required"`
	Statistics              statistics      `thrift:"5,optional,writezero"`
}
