package kafka

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/frazil-io/frazil/internal/column"
)

const testMaxRecordBytes = 8 << 20

// libraryReading is what franz-go reads from the batches.
func libraryReading(answer kmsg.FetchResponseTopicPartition, from int64) reading {
	options := kgo.ProcessFetchPartitionOpts{Offset: from, IsolationLevel: kgo.ReadCommitted()}
	fetched, next := kgo.ProcessFetchPartition(options, &answer, kgo.DefaultDecompressor(), nil)
	r := reading{next: next, err: fetched.Err}
	for _, read := range fetched.Records {
		record := column.Record{
			Key: read.Key, Value: read.Value, Offset: read.Offset, TimestampMillis: max(read.Timestamp.UnixMilli(), -1),
		}
		for _, h := range read.Headers {
			record.Headers = append(record.Headers, column.Header(h))
		}
		r.records = append(r.records, record)
	}
	return r
}

func randomBytes(random *rand.Rand, n int) []byte {
	out := make([]byte, n)
	for i := range out {
		out[i] = byte(random.Uint32())
	}
	return out
}

// randomLog returns batches of every format and codec, with gaps and transactions.
func randomLog(random *rand.Rand) (answer kmsg.FetchResponseTopicPartition) {
	var end int64
	field := func() []byte { return [][]byte{nil, {}, randomBytes(random, random.IntN(300))}[random.IntN(3)] }
	open := map[int64]int64{} // the first offset of each producer's transaction
	for range 1 + random.IntN(20) {
		end += int64(random.IntN(2))
		header := kmsg.RecordBatch{FirstOffset: end, FirstTimestamp: 1000, MaxTimestamp: 5000}
		header.ProducerID = random.Int64N(3)
		var records []column.Record
		for range 1 + random.IntN(5) {
			end += 1 + int64(random.IntN(4)/3)
			records = append(records, column.Record{
				Offset: end - 1, Key: field(), Value: field(), TimestampMillis: random.Int64N(2000),
			})
		}
		c, kind := codecs[random.IntN(len(codecs))], random.IntN(6)
		first, inTransaction := open[header.ProducerID]
		switch {
		case kind == 0 && c.number != codecZstd:
			messages := encodeMessages(int8(random.IntN(2)), 0, 5000, c, records...)
			answer.RecordBatches = append(answer.RecordBatches, messages...)
			continue
		case kind == 1 && inTransaction:
			commit := byte(random.IntN(2))
			if commit == 0 {
				answer.AbortedTransactions = append(answer.AbortedTransactions,
					abortedTransaction{ProducerID: header.ProducerID, FirstOffset: first})
			}
			delete(open, header.ProducerID)
			header.Attributes, c, end = transactionalBit|controlBit, uncompressed, header.FirstOffset+1
			records = []column.Record{{Offset: header.FirstOffset, Key: []byte{0, 0, 0, commit}}}
		case kind <= 3:
			header.Attributes = transactionalBit
			if !inTransaction {
				open[header.ProducerID] = header.FirstOffset
			}
		default: // compaction has taken its last records, or all
			header.Attributes = int16(random.IntN(2)) * appendTimeBit
			header.LastOffsetDelta = int32(end - 1 - header.FirstOffset)
			records[0].Headers = []column.Header{{Key: "a", Value: field()}, {Value: field()}}
			records = records[:random.IntN(len(records)+1)]
			if len(records) == 0 {
				c = uncompressed
			}
		}
		answer.RecordBatches = append(answer.RecordBatches, encodeBatch(header, c, records...)...)
	}
	aborted := answer.AbortedTransactions
	random.Shuffle(len(aborted), func(i, j int) { aborted[i], aborted[j] = aborted[j], aborted[i] })
	return answer
}

func TestBatchesAreReadAsTheLibraryReadsThem(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		answer := randomLog(random)
		from := random.Int64N(firstBatch(answer.RecordBatches).end().Offset)
		// A broker cuts its answer at any byte.
		answer.RecordBatches = answer.RecordBatches[:len(answer.RecordBatches)-random.IntN(2)*random.IntN(20)]
		got, want := readAnswer(answer, from, testMaxRecordBytes), libraryReading(answer, from)
		require.NoError(t, got.err, "seed %d", seed)
		require.NoError(t, want.err, "seed %d", seed)
		require.Equal(t, want.records, got.records, "seed %d", seed)
		require.Equal(t, want.next, got.next, "seed %d", seed)
	}
}

// FuzzBatch seals any bytes as a batch, so that the checksum does not keep them from the parser.
func FuzzBatch(f *testing.F) {
	records := []column.Record{
		{Offset: 10, Key: []byte("k"), Value: []byte("value"), Headers: []column.Header{{Key: "h"}}},
		{Offset: 12, TimestampMillis: 7},
	}
	for i := range codecs {
		f.Add(encodeRecords(kmsg.RecordBatch{FirstOffset: 10}, records), uint8(2), uint8(i), uint8(2))
		f.Add(encodeMessages(1, 0, 0, uncompressed, records...), uint8(1), uint8(i), uint8(0))
		f.Add(encodeMessages(0, 0, 0, uncompressed, records...), uint8(0), uint8(i), uint8(0))
	}
	f.Fuzz(func(t *testing.T, plain []byte, version, codecIndex, count uint8) {
		c := codecs[int(codecIndex)%len(codecs)]
		header := kmsg.RecordBatch{
			FirstOffset: 10, LastOffsetDelta: 300, NumRecords: int32(count), Attributes: c.number,
		}
		// As compressed bytes they only must not crash it.
		readAnswer(answerOf(seal(header, plain), plain), 11, 100)

		answer := answerOf(seal(header, c.compress(plain)))
		if version < 2 && c.number != codecZstd {
			wrapper := column.Record{Offset: 310, Value: c.compress(plain)}
			answer = answerOf(encodeMessage(int8(version), int8(c.number), wrapper))
		}
		got, want := readAnswer(answer, 11, testMaxRecordBytes), libraryReading(answer, 11)
		for _, r := range got.records {
			require.Less(t, r.Offset, got.next)
		}
		// Each refuses some damage that the other passes over, and the library may stop at it with no error.
		if got.err != nil || want.err != nil || want.next < got.next {
			return
		}
		require.Len(t, got.records, len(want.records))
		for i, r := range got.records {
			if r.TimestampMillis < 0 || r.TimestampMillis > 1<<42 { // the library's wraps
				r.TimestampMillis = want.records[i].TimestampMillis
			}
			require.Equal(t, want.records[i], r)
		}
	})
}

func TestADamagedBatchIsAnErrorAndIsNotPassed(t *testing.T) {
	good := encodeBatch(kmsg.RecordBatch{}, uncompressed, column.Record{Value: []byte("good")})
	header := kmsg.RecordBatch{FirstOffset: 1, LastOffsetDelta: 1, NumRecords: 2}
	plain := encodeRecords(header, []column.Record{{Offset: 1, Value: []byte("1")}, {Offset: 2, Value: []byte("2")}})
	with := func(change func(*kmsg.RecordBatch)) []byte {
		changed := header
		change(&changed)
		return seal(changed, plain)
	}
	flipped := seal(header, plain)
	flipped[len(flipped)-2]++
	for name, c := range map[string]struct {
		batch []byte
		next  int64
	}{
		"checksum":         {flipped, 1},
		"cut short":        {seal(header, plain[:len(plain)-2]), 2},
		"too many records": {with(func(h *kmsg.RecordBatch) { h.NumRecords = 1 }), 2},
		"too few records":  {with(func(h *kmsg.RecordBatch) { h.NumRecords, h.LastOffsetDelta = 3, 2 }), 3},
		"past its end":     {with(func(h *kmsg.RecordBatch) { h.LastOffsetDelta = 0 }), 2},
		"not compressed":   {with(func(h *kmsg.RecordBatch) { h.Attributes = codecLz4 }), 1},
		"unknown codec":    {with(func(h *kmsg.RecordBatch) { h.Attributes = 7 }), 1},
	} {
		got := readAnswer(answerOf(good, c.batch), 0, testMaxRecordBytes)
		require.ErrorContains(t, got.err, fmt.Sprintf("partition 0 at offset %d", c.next), name)
		require.Equal(t, c.next, got.next, name)
		require.Len(t, got.records, int(c.next), name)
	}
}

func TestTimestampsAreAsTheBrokerHoldsThem(t *testing.T) {
	const micros, appended = 1_790_000_000_000_000, 1_790_000_000_123
	record := column.Record{Offset: 5, TimestampMillis: micros}
	for name, c := range map[string]struct {
		batch []byte
		want  int64
	}{
		"microseconds":           {encodeBatch(kmsg.RecordBatch{FirstTimestamp: micros}, uncompressed, record), micros},
		"microseconds, format 1": {encodeMessages(1, 0, appended, gzipCodec, record), micros},
		"append time": {
			encodeBatch(kmsg.RecordBatch{Attributes: appendTimeBit, MaxTimestamp: appended}, gzipCodec, record),
			appended,
		},
		"append time, format 1": {encodeMessages(1, appendTimeBit, appended, gzipCodec, record), appended},
		"format 0 has none":     {encodeMessages(0, 0, 0, gzipCodec, record), -1},
	} {
		got := readAnswer(answerOf(c.batch), 0, testMaxRecordBytes)
		require.NoError(t, got.err, name)
		require.Equal(t, []column.Record{{Offset: 5, TimestampMillis: c.want}}, got.records, name)
	}
}

func TestARunSaysWhetherItPassedARemovedOffset(t *testing.T) {
	messagesAt := func(first, second int64) []byte {
		return encodeMessages(1, 0, 0, gzipCodec, column.Record{Offset: first}, column.Record{Offset: second})
	}
	batchOf := func(attributes int16, first, last int64, offsets ...int64) []byte {
		var records []column.Record
		for _, offset := range offsets {
			records = append(records, column.Record{Offset: offset})
		}
		header := kmsg.RecordBatch{Attributes: attributes, FirstOffset: first, LastOffsetDelta: int32(last - first)}
		return encodeBatch(header, uncompressed, records...)
	}
	for name, c := range map[string]struct {
		batch     []byte
		compacted bool
	}{
		"whole":                  {batchOf(0, 5, 7, 5, 6, 7), false},
		"a hole that is behind":  {batchOf(0, 3, 6, 3, 5, 6), false},
		"marker":                 {batchOf(transactionalBit|controlBit, 5, 5, 5), false},
		"aborted":                {batchOf(transactionalBit, 5, 6, 5, 6), false},
		"old format":             {messagesAt(5, 6), false},
		"starts later":           {batchOf(0, 6, 6, 6), true},
		"a marker starts later":  {batchOf(transactionalBit|controlBit, 6, 6, 6), true},
		"first removed":          {batchOf(0, 5, 6, 6), true},
		"middle removed":         {batchOf(0, 5, 7, 5, 7), true},
		"last removed":           {batchOf(0, 5, 6, 5), true},
		"emptied":                {batchOf(0, 5, 5), true},
		"old format with a hole": {messagesAt(5, 7), true},
	} {
		answer := answerOf(c.batch)
		answer.AbortedTransactions = []abortedTransaction{{FirstOffset: 5}}
		got := readAnswer(answer, 5, testMaxRecordBytes)
		require.NoError(t, got.err, name)
		require.Equal(t, c.compacted, got.compacted, name)
		require.Equal(t, batch(c.batch).end().Offset, got.next, name)
	}
}

func repeated(n int, record column.Record) []column.Record {
	records := make([]column.Record, n)
	for i := range records {
		records[i] = record
		records[i].Offset = int64(i)
	}
	return records
}

func heapBytes() int {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestARunStaysSmallHoweverFarItsBatchExpands(t *testing.T) {
	const expandedBytes, allowedBytes = 24 << 20, 8 << 20
	value := bytes.Repeat([]byte("compressible "), 1000)
	shapes := map[string][]column.Record{
		"many records": repeated(expandedBytes/len(value), column.Record{Value: value}),
		"tiny records": repeated(expandedBytes/recordBytes, column.Record{}),
		"many headers": repeated(expandedBytes/headerBytes/1000, column.Record{Headers: make([]column.Header, 1000)}),
		"one record":   {{Value: make([]byte, expandedBytes)}},
	}
	for shape, records := range shapes {
		batches := map[string][]byte{}
		for _, c := range codecs {
			batches[c.name] = encodeBatch(kmsg.RecordBatch{}, c, records...)
		}
		if shape == "many records" || shape == "one record" {
			batches["old format"] = encodeMessages(1, 0, 0, gzipCodec, records...)
		}
		for name, b := range batches {
			answer, what := answerOf(b), shape+", "+name
			before, next, runs := heapBytes(), int64(0), 0
			err := readPiece(answer, 0, testMaxRecordBytes, func(_ *piece, run *Run) {
				require.Less(t, run.Bytes(), 2*RunBytes, what)
				require.Equal(t, next, run.Records[0].Offset, what)
				next += int64(len(run.Records))
				require.Equal(t, next, run.Reached[0].Position.Offset, what)
				if runs%8 == 0 {
					require.Less(t, heapBytes()-before, allowedBytes, what)
				}
				runs++
			})
			require.NoError(t, err, what)
			require.EqualValues(t, len(records), next, what)
		}
	}
}

func TestABatchIsReadOnAfterItsDecompressorIsClosed(t *testing.T) {
	records := repeated(500, column.Record{Value: make([]byte, 10_000)})
	var offsets []int64
	answer := answerOf(encodeBatch(kmsg.RecordBatch{}, gzipCodec, records...))
	err := readPiece(answer, 0, 1<<20, func(p *piece, run *Run) {
		require.False(t, run.Compacted)
		for _, r := range run.Records {
			require.EqualValues(t, len(offsets), r.Offset)
			offsets = append(offsets, r.Offset)
		}
		p.closeReader()
	})
	require.NoError(t, err)
	require.Len(t, offsets, len(records))
}

func TestARecordPastTheCapComesWithItsKeyAndSize(t *testing.T) {
	const limit = 100_000
	key, large := []byte("key"), make([]byte, limit)
	records := []column.Record{
		{Offset: 0, Key: key, Value: large, TimestampMillis: 7},
		{Offset: 1, Key: large, Value: key},
		{Offset: 2, Key: key, Value: large[:limit-100]},
		{Offset: 3, Key: key, Headers: []column.Header{{Key: "h", Value: large}}},
		{Offset: 4, Key: key, Value: key, Headers: make([]column.Header, 10_000)},
	}
	want := []column.Record{
		{Offset: 0, Key: key, OversizeBytes: limit + 3, TimestampMillis: 7},
		{Offset: 1, OversizeBytes: limit + 3},
		records[2],
		{Offset: 3, Key: key, OversizeBytes: int32(limit + 4 + headerBytes)},
		{Offset: 4, Key: key, OversizeBytes: int32(6 + 10_000*headerBytes)},
	}
	for _, c := range codecs {
		got := readAnswer(answerOf(encodeBatch(kmsg.RecordBatch{}, c, records...)), 0, limit)
		require.Equal(t, reading{records: want, next: 5}, got, c.name)
	}
	got := readAnswer(answerOf(encodeMessages(1, 0, 0, gzipCodec, records[:3]...)), 0, limit)
	require.Equal(t, reading{records: want[:3], next: 3}, got)
}

func TestAWindowLargerThanMemoryIsAnErrorOnlyIfTheDataNeedsIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	noise := randomBytes(random, 64<<10)
	far := []column.Record{{Value: noise}, {Offset: 1, Value: make([]byte, 9<<20)}, {Offset: 2, Value: noise}}
	near := far[:2]
	for _, singleSegment := range []bool{false, true} {
		encoder := must(zstd.NewWriter(nil, zstd.WithWindowSize(16<<20), zstd.WithSingleSegment(singleSegment),
			zstd.WithEncoderConcurrency(1)))
		wide := codec{"zstd", codecZstd, func(plain []byte) []byte { return encoder.EncodeAll(plain, nil) }}

		got := readAnswer(answerOf(encodeBatch(kmsg.RecordBatch{}, wide, near...)), 0, testMaxRecordBytes)
		require.NoError(t, got.err)
		require.Equal(t, noise, got.records[0].Value)

		answer := answerOf(encodeBatch(kmsg.RecordBatch{}, wide, far...))
		require.ErrorContains(t, readAnswer(answer, 0, testMaxRecordBytes).err, "raise memory_limit")
		got = readAnswer(answer, 0, 2*testMaxRecordBytes)
		require.NoError(t, got.err)
		require.Equal(t, noise, got.records[2].Value)
	}
}

// decodeLargeBlock returns the block's output, and the most pages that it kept.
func decodeLargeBlock(block []byte, historyBytes int) (out []byte, pages int, err error) {
	b, err := openLargeBlock(block, historyBytes)
	for err == nil && len(b.elements) > 0 {
		var more []byte
		more, err = b.next()
		out, pages = append(out, more...), max(pages, len(b.kept))
	}
	return out, pages, err
}

func TestALargeSnappyBlockIsDecodedWithCopiesFromAnyDistance(t *testing.T) {
	for seed := range uint64(5) {
		random := rand.New(rand.NewPCG(seed, 0))
		plain := randomBytes(random, 300_000)
		for len(plain) < 4<<20 {
			start := random.IntN(len(plain) - 5000)
			plain = append(plain, plain[start:start+random.IntN(5000)]...)
			plain = append(plain, bytes.Repeat(randomBytes(random, 1+random.IntN(9)), random.IntN(50))...)
		}
		block := s2.EncodeSnappyBetter(nil, plain)
		out, pages, err := decodeLargeBlock(block, minHistoryBytes)
		require.NoError(t, err)
		require.True(t, bytes.Equal(plain, out))
		require.Positive(t, pages)

		_, _, err = decodeLargeBlock(block, (pages-1)*pageBytes)
		require.ErrorIs(t, err, errHistoryTooLong)
	}
}

// Go's encoder copies each of these values from the record whose key ends alike, a hundred records back.
func TestALargeSnappyBlockKeepsNoOutputThatRepeats(t *testing.T) {
	noise := randomBytes(rand.New(rand.NewPCG(1, 0)), 100_000)
	for _, value := range [][]byte{noise, noise[:10_000], bytes.Repeat([]byte("x"), 100_000)} {
		records := repeated(30<<20/len(value), column.Record{Value: value})
		for i := range records {
			records[i].Key = fmt.Append(nil, 900+i)
		}
		plain := encodeRecords(kmsg.RecordBatch{}, records)
		out, _, err := decodeLargeBlock(s2.EncodeSnappy(nil, plain), 2<<20)
		require.NoError(t, err)
		require.True(t, bytes.Equal(plain, out))
	}
}

func FuzzLargeSnappyBlock(f *testing.F) {
	f.Add(s2.EncodeSnappy(nil, bytes.Repeat([]byte("a block, and a block again. "), 20)))
	f.Fuzz(func(t *testing.T, block []byte) {
		if _, err := s2.DecodedLen(block); err != nil {
			return // the reader checks that first
		}
		if got, _, err := decodeLargeBlock(block, minHistoryBytes); err == nil {
			want, err := s2.Decode(nil, block)
			require.NoError(t, err)
			require.True(t, bytes.Equal(want, got))
		}
	})
}
