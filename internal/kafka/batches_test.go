package kafka

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/frazil-io/frazil/internal/column"
)

// codec is one way in which producers compress a batch.
type codec struct {
	name     string
	number   int16
	compress func([]byte) []byte
}

var (
	uncompressed = codec{"none", 0, func(plain []byte) []byte { return plain }}
	gzipCodec    = codec{"gzip", codecGzip, func(plain []byte) []byte {
		return through(plain, func(w io.Writer) io.WriteCloser { return must(gzip.NewWriterLevel(w, gzip.BestSpeed)) })
	}}
	zstdEncoder = must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20)))

	codecs = []codec{
		uncompressed,
		gzipCodec,
		{"snappy", codecSnappy, func(plain []byte) []byte { return s2.EncodeSnappy(nil, plain) }},
		{"framed snappy", codecSnappy, func(plain []byte) []byte { return xerial.Encode(nil, plain) }},
		{"lz4", codecLz4, func(plain []byte) []byte {
			return through(plain, func(w io.Writer) io.WriteCloser {
				writer := lz4.NewWriter(w)
				must(0, writer.Apply(lz4.BlockSizeOption(lz4.Block64Kb)))
				return writer
			})
		}},
		{"zstd", codecZstd, func(plain []byte) []byte { return zstdEncoder.EncodeAll(plain, nil) }},
	}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func through(plain []byte, open func(io.Writer) io.WriteCloser) []byte {
	var out bytes.Buffer
	w := open(&out)
	must(w.Write(plain))
	must(0, w.Close())
	return out.Bytes()
}

// encodeRecords returns the records as a batch of version 2 has them before compression.
func encodeRecords(header kmsg.RecordBatch, records []column.Record) []byte {
	var plain, one []byte
	for _, r := range records {
		record := kmsg.Record{
			TimestampDelta64: r.TimestampMillis - header.FirstTimestamp,
			OffsetDelta:      int32(r.Offset - header.FirstOffset),
			Key:              r.Key, Value: r.Value,
		}
		for _, h := range r.Headers {
			record.Headers = append(record.Headers, kmsg.Header(h))
		}
		one = record.AppendTo(one[:0])
		plain = append(binary.AppendVarint(plain, int64(len(one)-1)), one[1:]...) // in place of a length of 0
	}
	return plain
}

// seal returns a batch of version 2 with the payload, and a length and a checksum that fit.
func seal(header kmsg.RecordBatch, payload []byte) []byte {
	header.Magic, header.Records, header.Length = 2, payload, int32(recordsAt-lengthAt-4+len(payload))
	b := header.AppendTo(nil)
	binary.BigEndian.PutUint32(b[checksumAt:], crc32.Checksum(b[attributesAt:], castagnoli))
	return b
}

// encodeBatch returns a batch of version 2. It reaches at least to its last record.
func encodeBatch(header kmsg.RecordBatch, c codec, records ...column.Record) []byte {
	header.Attributes, header.NumRecords = header.Attributes|c.number, int32(len(records))
	if len(records) > 0 {
		header.LastOffsetDelta = max(header.LastOffsetDelta, int32(records[len(records)-1].Offset-header.FirstOffset))
	}
	return seal(header, c.compress(encodeRecords(header, records)))
}

// encodeMessage returns a message of version 0 or 1.
func encodeMessage(version, attributes int8, r column.Record) []byte {
	m := (&kmsg.MessageV0{Offset: r.Offset, Attributes: attributes, Key: r.Key, Value: r.Value}).AppendTo(nil)
	if version == 1 {
		m[versionAt] = 1
		m = slices.Insert(m, messageTimestampAt, binary.BigEndian.AppendUint64(nil, uint64(r.TimestampMillis))...)
	}
	binary.BigEndian.PutUint32(m[lengthAt:], uint32(len(m)-lengthAt-4))
	binary.BigEndian.PutUint32(m[messageChecksumAt:], crc32.ChecksumIEEE(m[versionAt:]))
	return m
}

// encodeMessages returns the records as messages, in a wrapper if they are compressed. The
// wrapper has the attributes and the timestamp.
func encodeMessages(version, attributes int8, timestamp int64, c codec, records ...column.Record) []byte {
	var set []byte
	for _, r := range records {
		if version == 1 && c.number != 0 {
			r.Offset -= records[0].Offset
		}
		set = append(set, encodeMessage(version, 0, r)...)
	}
	if c.number == 0 {
		return set
	}
	wrapper := column.Record{Offset: records[len(records)-1].Offset, TimestampMillis: timestamp, Value: c.compress(set)}
	return encodeMessage(version, attributes|int8(c.number), wrapper)
}

// readPiece reads batches as a stream does, and calls each with every run before its release.
func readPiece(answer kmsg.FetchResponseTopicPartition, from int64, maxRecordBytes int, each func(*piece, *Run)) error {
	answer.AbortedTransactions = slices.Clone(answer.AbortedTransactions)
	p, _ := newPiece(answer, from)
	defer p.closeReader()
	var err error
	for !p.finished() && err == nil {
		run := runs.Get().(*Run)
		for !p.finished() && !run.hasEnough() && err == nil {
			err = p.read(run, maxRecordBytes)
		}
		each(p, run)
		run.Release()
	}
	return err
}

// reading is all that was read from some batches.
type reading struct {
	records   []column.Record
	next      int64
	compacted bool
	err       error
}

func readAnswer(answer kmsg.FetchResponseTopicPartition, from int64, maxRecordBytes int) reading {
	r := reading{next: from}
	r.err = readPiece(answer, from, maxRecordBytes, func(_ *piece, run *Run) {
		for _, record := range run.Records {
			record.Key, record.Value = bytes.Clone(record.Key), bytes.Clone(record.Value)
			for i, h := range record.Headers {
				record.Headers[i].Value = bytes.Clone(h.Value)
			}
			r.records = append(r.records, record)
		}
		for _, reached := range run.Reached {
			r.next = reached.Position.Offset
		}
		r.compacted = r.compacted || run.Compacted
	})
	return r
}

func answerOf(batches ...[]byte) kmsg.FetchResponseTopicPartition {
	return kmsg.FetchResponseTopicPartition{RecordBatches: slices.Concat(batches...)}
}
