package kafka

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/frazil-io/frazil/internal/column"
)

// readPacked takes all that it can as packed batches, and unpacks those only when the stream has run dry.
// It returns what they gave, how many there were, and how many had more than one run.
func readPacked(answer kmsg.FetchResponseTopicPartition, expansion int64) (r reading, packs, overflows int) {
	c := &Client{maxRecordBytes: testMaxRecordBytes, budget: budget{limit: 1 << 30}, streams: map[string][]*Stream{}}
	s := c.StreamOf("t", [][]byte{answer.RecordBatches})
	answer.AbortedTransactions = slices.Clone(answer.AbortedTransactions)
	s.queue[0], _ = newPiece(answer, 0)

	var taken []any
	for len(s.queue) > 0 {
		s.expansion.Store(expansion)
		if packed := s.NextPacked(); packed != nil {
			taken = append(taken, packed)
		} else {
			run, _ := s.Next()
			taken = append(taken, run)
		}
	}
	add := func(run *Run) {
		r.records = append(r.records, run.Records...)
		r.compacted = r.compacted || run.Compacted
		for _, reached := range run.Reached {
			r.next = reached.Position.Offset
		}
	}
	for _, next := range taken {
		packed, ok := next.(*Packed)
		if !ok {
			add(next.(*Run))
			continue
		}
		packs++
		add(packed.Unpack())
		if !packed.Finished() {
			overflows++
		}
		for !packed.Finished() {
			run, err := packed.Next()
			if err != nil {
				r.err = err
				return r, packs, overflows
			}
			add(run)
		}
	}
	return r, packs, overflows
}

func TestPackedBatchesGiveWhatTheStreamDoes(t *testing.T) {
	total := 0
	for seed := range uint64(150) {
		answer := randomLog(rand.New(rand.NewPCG(seed, 0)))
		// So high a guess splits even these small batches among several runs.
		got, packs, _ := readPacked(answer, 400*expansionUnit)
		require.Equal(t, readAnswer(answer, 0, testMaxRecordBytes), got, "seed %d", seed)
		total += packs
	}
	require.Greater(t, total, 100)
}

func TestPackedBatchesThatExpandTooFarOrAreDamaged(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for _, c := range codecs[1:] {
		var batches [][]byte
		for offset, value := range [][]byte{randomBytes(random, 200<<10), bytes.Repeat([]byte("a"), 3<<20), {1}, {2}} {
			header := kmsg.RecordBatch{FirstOffset: int64(offset)}
			batches = append(batches, encodeBatch(header, c, column.Record{Offset: int64(offset), Value: value}))
		}
		got, _, overflows := readPacked(answerOf(batches...), expansionUnit)
		require.Equal(t, 1, overflows)
		require.Equal(t, readAnswer(answerOf(batches...), 0, testMaxRecordBytes), got)

		batches[2][len(batches[2])-1]++
		got, _, _ = readPacked(answerOf(batches...), expansionUnit)
		require.ErrorIs(t, got.err, errDamaged)
		require.EqualValues(t, 2, got.next)
	}
}
