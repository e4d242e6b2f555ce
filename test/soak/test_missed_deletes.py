"""Kafka's own cleaner removes tombstones that a table has not read. It is marked, and heals."""

import os
import signal
import time

import pytest

from frazil import Frazil
from records import assert_same, consume, latest
from services.broker import Broker
from services.process import wait_until
from services.topic import Topic
from test_kafka_faults import batch, configure

KEYS, DELETED = 20_000, 1_000


def delete_unseen(broker: Broker, topic: Topic):
    """Deletes the first keys, and returns once Kafka has neither their records nor tombstones."""
    deleted = {key for key, _ in batch("", DELETED)}
    topic.write((key, None) for key in deleted)

    def is_forgotten():
        topic.write([(f"tick-{n}", {"text": "starts a new segment"}) for n in range(12)])
        time.sleep(1)
        return not any(record.key in deleted for record in consume(broker.address, topic.name))

    wait_until(is_forgotten, "the cleaner to remove the tombstones")


def freeze(frazil: Frazil, broker: Broker, topic: Topic):
    frazil.look(f"live.{topic.table}")
    os.kill(frazil.pid, signal.SIGSTOP)
    time.sleep(1)  # for the fetch that is under way to end
    delete_unseen(broker, topic)
    os.kill(frazil.pid, signal.SIGCONT)


def kill_in_backfill(frazil: Frazil, broker: Broker, topic: Topic):
    """Large rows make the table commit some of them before it has read them all."""
    while not frazil.status(topic.table)["rows"]:
        pass
    frazil.kill()
    delete_unseen(broker, topic)
    frazil.start()


@pytest.mark.parametrize("interrupt", [freeze, kill_in_backfill])
def test_missed_deletes_heal(broker, serve, name, interrupt):
    topic = broker.create_topic(name, compacted=True)
    cleaning = {"segment.ms": 500, "min.cleanable.dirty.ratio": 0, "delete.retention.ms": 3000}
    configure(broker, name, cleaning)
    topic.write(batch("x" * 10_000, KEYS))
    with serve(name) as frazil:
        interrupt(frazil, broker, topic)
        rows = latest(consume(broker.address, name))

        def is_healed():
            load = frazil.look(f"live.{name}")
            assert load.incomplete or load.stale or load.rows == len(rows)
            return not (load.incomplete or load.stale)

        wait_until(is_healed, "the table to heal")
        assert_same(frazil.rows(f"live.{name}"), rows)
        assert frazil.status(name)["deleted"] > 0
        assert "deletes may have been missed" in frazil.log.read_text()
        frazil.must("verify", name)
        frazil.must("status", "--check")
