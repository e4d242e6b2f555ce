"""Where Kafka loses records, a table pauses with its rows. Gaps that lose none raise no alarm."""

import time
from pathlib import Path

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from frazil import Frazil
from records import Record, assert_same, consume, latest
from services.broker import Broker
from services.process import wait_until
from services.topic import Topic

both_ways_out = pytest.mark.parametrize("way_out", ["accept-gap", "rebuild"])


def batch(text: str, count: int = 100) -> list:
    return [(f"key-{number}", {"text": f"{text} {number}"}) for number in range(count)]


def held(broker: Broker, name: str) -> list[Record]:
    return list(consume(broker.address, name))


def configure(broker: Broker, name: str, settings: dict):
    entries = [
        ConfigEntry(key, str(value), incremental_operation=AlterConfigOpType.SET)
        for key, value in settings.items()
    ]
    admin, topic = broker.admin(), ConfigResource("topic", name, incremental_configs=entries)
    admin.incremental_alter_configs([topic])[topic].result(60)


def assert_paused(frazil: Frazil, name: str, cause: str, rows: list[Record], *, says: str):
    """The table says why it stopped and what to do, and serves its rows as stale."""
    for restarted in (False, True):
        if restarted:
            frazil.kill()
            frazil.start()
        assert frazil.look(f"live.{name}").stale
        message = frazil.wait_for(name, state="paused", cause=cause)["message"]
        for words in (says, f"frazil accept-gap {name}", f"frazil rebuild {name}"):
            assert words in message
        assert frazil.metrics()[f'frazil_fault{{cause="{cause}",table="{name}"}}'] == 1
        assert_same(frazil.rows(f"live.{name}"), rows)


def assert_way_out(frazil: Frazil, broker: Broker, name: str, way_out: str, rows: list[Record]):
    """Accepting the gap keeps the old rows and marks the table. A rebuild does neither."""
    if way_out == "rebuild":
        refusal = frazil.run("rebuild", name)
        assert refusal.returncode != 0
        assert "Kafka no longer has" in refusal.stdout
        assert_same(frazil.rows(f"live.{name}"), rows)
        frazil.must("rebuild", name, "--force")
    else:
        frazil.must("accept-gap", name)
    Topic(broker.address, name).write(batch("afterwards"))

    accepted = way_out == "accept-gap"
    load = frazil.look(f"live.{name}")
    assert (load.stale, load.incomplete) == (False, accepted)
    assert_same(frazil.rows(f"live.{name}"), {*held(broker, name), *(rows if accepted else [])})
    frazil.wait_for(name, state="live", incomplete=accepted)
    frazil.must("verify", name)


def delete_records(broker: Broker, name: str):
    admin = broker.admin()
    (reply,) = admin.delete_records([TopicPartition(name, 0, 150)]).values()
    reply.result(60)


def outlast_retention(broker: Broker, name: str):
    configure(broker, name, {"retention.ms": 1})
    wait_until(lambda: not held(broker, name), "retention to empty the topic")
    configure(broker, name, {"retention.ms": -1})


@both_ways_out
@pytest.mark.parametrize(("drop", "last"), [(delete_records, 149), (outlast_retention, 199)])
def test_unread_records_dropped(broker, serve, name, drop, last, way_out):
    topic = broker.create_topic(name, compacted=False, partitions=1)
    topic.write(batch("read"))
    rows = held(broker, name)
    with serve(name) as frazil:
        assert_same(frazil.rows(f"live.{name}"), rows)
        assert frazil.stop() == 0
        topic.write(batch("unread"))
        drop(broker, name)
        frazil.start()
        assert_paused(frazil, name, "gap", rows, says=f"offsets 100 to {last} of partition 0")
        assert_way_out(frazil, broker, name, way_out, rows)


@both_ways_out
def test_topic_made_again(broker, serve, name, way_out):
    broker.create_topic(name, compacted=False, partitions=1).write(batch("old"))
    rows = held(broker, name)
    with serve(name) as frazil:
        assert_same(frazil.rows(f"live.{name}"), rows)
        admin = broker.admin()
        admin.delete_topics([name])[name].result(60)
        wait_until(lambda: name not in admin.list_topics(timeout=60).topics, "the topic to go")
        assert_paused(frazil, name, "topic_deleted", rows, says="offsets [100]")
        # The new topic is the longer one, so its offsets alone give nothing away.
        broker.create_topic(name, compacted=False, partitions=1).write(batch("new", 300))
        assert_paused(frazil, name, "topic_recreated", rows, says="offsets [100]")
        assert_way_out(frazil, broker, name, way_out, rows)


def segment(broker: Broker, name: str) -> Path:
    (only,) = (broker.directory / "data" / f"{name}-0").glob("*.log")
    return only


def cut_log(broker: Broker, name: str, size: int):
    """Does what a power cut does to a broker that has not flushed."""
    broker.kill()
    with segment(broker, name).open("r+b") as log:
        log.truncate(size)
    broker.start()


@both_ways_out
@pytest.mark.parametrize("unseen", [False, True], ids=["seen", "grown_back_unseen"])
def test_log_truncated(broker, serve, name, unseen, way_out):
    topic = broker.create_topic(name, compacted=False, partitions=1)
    topic.write(batch("kept"))
    size = segment(broker, name).stat().st_size
    topic.write(batch("cut"))
    rows = held(broker, name)
    with serve(name) as frazil:
        assert_same(frazil.rows(f"live.{name}"), rows)
        if unseen:
            assert frazil.stop() == 0
        cut_log(broker, name, size)
        if not unseen:
            frazil.wait_for(name, state="paused", cause="truncated")
        Topic(broker.address, name).write(batch("in their place", 300))
        if unseen:
            frazil.start()
        assert_paused(frazil, name, "truncated", rows, says="offsets 100 to 199")
        assert_way_out(frazil, broker, name, way_out, rows)


def assert_calm(frazil: Frazil, name: str, rows: list[Record]):
    """A loadTable answer is fresh long before max_wait, and nothing warns."""
    start = time.monotonic()
    load = frazil.look(f"live.{name}")
    assert time.monotonic() - start < 10
    assert (load.stale, load.incomplete) == (False, False)
    assert_same(frazil.rows(f"live.{name}"), rows)
    assert "warnings" not in frazil.wait_for(name, state="live", stale=False)
    assert not frazil.alarms()


def test_compaction_raises_no_alarm(broker, serve, name):
    topic = broker.create_topic(name, compacted=True, partitions=1)
    configure(broker, name, {"segment.ms": 100, "min.cleanable.dirty.ratio": 0})
    topic.write(batch("read"))
    with serve(name) as frazil:
        assert_calm(frazil, name, held(broker, name))
        assert frazil.stop() == 0
        topic.write(batch("replaced"))
        with topic.transaction(batch("aborted"), commit=False):
            pass
        topic.write(batch("latest") + [(key, None) for key, _ in batch("deleted", 10)])

        def is_compacted():
            topic.write([("tick", {"text": "starts a new segment"})])
            return held(broker, name)[0].offset > 300

        wait_until(is_compacted, "Kafka to compact past the table's offset")
        frazil.start()
        assert_calm(frazil, name, latest(held(broker, name)))
        frazil.must("verify", name)


@pytest.mark.parametrize("commit", [True, False], ids=["commit", "abort"])
def test_transactions_block_no_load(broker, serve, name, commit):
    topic = broker.create_topic(name, compacted=False)
    topic.write(batch("before"))
    before = held(broker, name)
    with serve(name) as frazil:
        with topic.transaction(batch("inside"), commit=commit):
            topic.write(batch("held back"))
            assert_calm(frazil, name, before)
        # Each partition now ends in a marker, which is an offset with no record.
        after = held(broker, name)
        assert len(after) == (300 if commit else 200)
        assert_calm(frazil, name, after)
        frazil.must("verify", name)
