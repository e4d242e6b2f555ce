"""What a topic holds, according to a consumer that shares no code with Frazil."""

import json
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition


class Record(NamedTuple):
    partition: int
    offset: int
    key: str
    text: str | None  # None for a tombstone


def consume(brokers: str, topic: str, seconds: float = 600) -> Iterator[Record]:
    """Yields a topic's committed records, each partition's in order."""
    settings = {"isolation.level": "read_committed", "enable.partition.eof": True, "log_level": 0}
    settings |= {"bootstrap.servers": brokers, "group.id": "soak", "enable.auto.commit": False}
    deadline = time.monotonic() + seconds
    with Consumer(settings) as consumer:
        unread = set(consumer.list_topics(topic, timeout=60).topics[topic].partitions)
        consumer.assign([TopicPartition(topic, p, OFFSET_BEGINNING) for p in unread])
        while unread:
            assert time.monotonic() < deadline, f"no end to partitions {unread} of {topic}"
            for message in consumer.consume(10_000, timeout=0.2):
                if not (error := message.error()):
                    text = message.value() and json.loads(message.value())["text"]
                    yield Record(
                        message.partition(), message.offset(), message.key().decode(), text
                    )
                elif error.code() == KafkaError._PARTITION_EOF:
                    unread.discard(message.partition())
                else:
                    raise KafkaException(error)


def latest(records: Iterable[Record]) -> list[Record]:
    """The live rows of a keyed table."""
    by_key = {record.key: record for record in records}
    return [record for record in by_key.values() if record.text is not None]


def assert_same(rows: Iterable[Record], expected: Iterable[Record]):
    """Compares in any order, and names a few differences rather than a million rows."""
    have, want = Counter(rows), Counter(expected)
    assert want, "there is nothing to compare"
    for how, wrong in (("lost", want - have), ("repeated or made up", have - want)):
        if wrong:
            raise AssertionError(f"{wrong.total()} rows {how}, such as {list(wrong)[:3]}")
