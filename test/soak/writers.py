"""Producers that keep a topic busy, and carry on through the broker's restarts."""

from collections import Counter
from collections.abc import Iterator
from itertools import count, islice
from json import dumps
from random import Random

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition

from background import Background
from services.process import wait_until

PATIENCE = 300  # seconds, which a broker's restart has to fit in

Changes = Iterator[tuple[str, str | None]]


def value(random: Random) -> str:
    return dumps({"text": random.randbytes(16).hex()})


def updates(random: Random, keys: int, *, deletes: float = 0) -> Changes:
    """Changes to a fixed set of keys, of which a share are tombstones."""
    while True:
        yield f"key-{random.randrange(keys)}", None if random.random() < deletes else value(random)


def with_passing_keys(random: Random, changes: Changes) -> Changes:
    """Adds keys that are written, soon deleted, and never seen again: one record in ten."""
    for number in count():
        yield f"passing-{number}", value(random)
        yield from islice(changes, 18)
        yield f"passing-{number - 100}", None


class Writer(Background):
    def __init__(self, brokers: str, topic: str, changes: Changes, rate: int, **settings):
        super().__init__(period=0.1)
        self.topic = topic
        # Each partition's next offset, which a read that starts now has to reach.
        self.acknowledged: dict[int, int] = {}
        self.records = 0  # that were acknowledged, and not aborted
        self._changes, self._batch = changes, max(round(rate * self.period), 1)
        self._client = {"bootstrap.servers": brokers, "log_level": 0}
        self._client["reconnect.backoff.max.ms"] = 500
        self._producer = Producer(self._client | {"enable.idempotence": True} | settings)

    def step(self):
        self._acknowledge(self._send())

    def _send(self) -> dict[int, int]:
        reports = []
        for key, payload in islice(self._changes, self._batch):
            self._producer.produce(
                self.topic, payload, key, on_delivery=lambda *r: reports.append(r)
            )
        if unsent := self._producer.flush(PATIENCE):
            raise TimeoutError(f"{unsent} records did not reach {self.topic}")
        for error, _ in reports:
            if error:
                raise KafkaException(error)
        return {message.partition(): message.offset() + 1 for _, message in reports}

    def _acknowledge(self, offsets: dict[int, int]):
        self.acknowledged = self.acknowledged | offsets  # a new dict, so that readers need no lock
        self.records += self._batch


class TransactionalWriter(Writer):
    """Keeps each transaction open for a moment, and aborts one in three."""

    def __init__(self, brokers: str, topic: str, changes: Changes, rate: int):
        transactional = {"transactional.id": topic, "transaction.timeout.ms": PATIENCE * 1000}
        super().__init__(brokers, topic, changes, rate, **transactional)
        self.outcomes = Counter()
        self._producer.init_transactions(PATIENCE)
        self._consumer = Consumer(self._client | {"group.id": topic})  # read_committed by default

    def step(self):
        self._producer.begin_transaction()
        offsets = self._send()
        self.stopping.wait(self.period / 2)
        if self.outcomes.total() % 3 == 2:
            self._producer.abort_transaction(PATIENCE)
            self.outcomes["aborted"] += 1
            return
        self._producer.commit_transaction(PATIENCE)
        self.outcomes["committed"] += 1
        # Kafka acknowledges a commit before it writes the markers that let anyone read it.
        wait_until(lambda: self._is_readable(offsets), f"markers in {self.topic}", PATIENCE)
        self._acknowledge(offsets)

    def _is_readable(self, offsets: dict[int, int]) -> bool:
        try:
            return all(self._stable_end(p) >= offset for p, offset in offsets.items())
        except KafkaException:
            return False

    def _stable_end(self, partition: int) -> int:
        return self._consumer.get_watermark_offsets(TopicPartition(self.topic, partition), 5)[1]
