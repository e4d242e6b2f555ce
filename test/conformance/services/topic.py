"""Producing to a topic, as an application would."""

import json
import re
from collections.abc import Iterable
from contextlib import contextmanager

from confluent_kafka import IsolationLevel, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from services.process import wait_until

Records = Iterable[tuple[object, object]]


def table_name(topic: str) -> str:
    return re.sub(r"[^a-z0-9_]", "_", topic.lower())


class Topic:
    def __init__(self, brokers: str, name: str):
        self.name = name
        self.table = table_name(name)
        # Kafka's next offset in each partition, as far as this object has written.
        self.next_offsets: dict[int, int] = {}
        self._settings = {"bootstrap.servers": brokers, "enable.idempotence": True, "log_level": 0}
        self._producer = Producer(self._settings)

    def write(self, records: Records):
        """Sends (key, value) pairs, and returns once Kafka has acknowledged them all.

        None is a Kafka null, bytes and text go as they are, and anything else goes as JSON.
        """
        self._send(self._producer, records)

    @contextmanager
    def transaction(self, records: Records, *, commit: bool):
        """Writes the records in a transaction that stays open for the `with` block."""
        producer = Producer(self._settings | {"transactional.id": self.name})
        producer.init_transactions(60)
        producer.begin_transaction()
        self._send(producer, records)
        yield
        if commit:
            producer.commit_transaction(60)
        else:
            producer.abort_transaction(60)
        # Kafka answers before it writes the markers that let consumers read past the transaction.
        wait_until(self._is_stable, f"the transaction on {self.name} to end")

    def _is_stable(self) -> bool:
        admin = AdminClient({"bootstrap.servers": self._settings["bootstrap.servers"]})
        latest = {TopicPartition(self.name, p): OffsetSpec.latest() for p in self.next_offsets}

        def ends(level: IsolationLevel) -> dict:
            replies = admin.list_offsets(latest, isolation_level=level)
            return {partition: reply.result().offset for partition, reply in replies.items()}

        return ends(IsolationLevel.READ_COMMITTED) == ends(IsolationLevel.READ_UNCOMMITTED)

    def _send(self, producer: Producer, records: Records):
        def delivered(error, message):
            if error:
                raise KafkaException(error)
            self.next_offsets[message.partition()] = message.offset() + 1

        for key, value in records:
            producer.produce(self.name, _encode(value), _encode(key), on_delivery=delivered)
        if unsent := producer.flush(120):
            raise TimeoutError(f"{unsent} records did not reach {self.name}")


def _encode(data) -> bytes | str | None:
    return data if isinstance(data, bytes | str | None) else json.dumps(data)
