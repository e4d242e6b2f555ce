package workload

import "iter"

// Partitions is the number of partitions that each topic of a Stream has.
const Partitions = 4

// Event is a Kafka record. Its topic is named after its table.
type Event struct {
	Table      string
	Partition  int32
	Key, Value []byte
}

// Stream is an endless series of events for several tables. The same seed gives the same series.
type Stream interface {
	// Next returns the next event, in new memory.
	Next() Event
	// Skip passes over some events, faster than Next does.
	Skip(events int)
	// Rows yields each row that the events so far have left, as its table's name and a JSON object.
	Rows() iter.Seq2[string, []byte]
}
