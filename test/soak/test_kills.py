"""The gateway and the broker are killed under load, and no record is lost or repeated."""

import time
from bisect import bisect_left
from collections import Counter, defaultdict
from contextlib import ExitStack
from random import Random
from threading import Event
from typing import NamedTuple

import requests

from background import Background
from frazil import Frazil, Load
from records import Record, assert_same, consume, latest
from services.broker import Broker
from services.process import wait_until
from writers import TransactionalWriter, Writer, updates

# Each topic's writer, and whether it is keyed.
TOPICS = {
    "keyed": (Writer, True),
    "keyed_txn": (TransactionalWriter, True),
    "append": (Writer, False),
    "append_txn": (TransactionalWriter, False),
}
KEYS = 5000
LONGEST_LIFE = 4  # seconds
# So short that kills land in expiry too. The log is kept, to be compared in full.
HISTORY = "15s"


class Sighting(NamedTuple):
    namespace: str
    acknowledged: dict[int, int]  # before the load was sent
    outage: bool  # whether the broker was down, or only just back, at any time during it
    load: Load


class Loader(Background):
    """Loads a table's two namespaces in turn, and keeps every answer."""

    def __init__(self, frazil: Frazil, writer: Writer, outage: Event):
        super().__init__(period=0.25)
        self._url, self._writer, self._outage = frazil.url, writer, outage
        self.sightings: list[Sighting] = []
        self.unanswered = 0

    def step(self):
        namespace, acknowledged = (
            ("live", "log")[len(self.sightings) % 2],
            self._writer.acknowledged,
        )
        url = f"{self._url}/v1/namespaces/{namespace}/tables/{self._writer.topic}"
        outage = self._outage.is_set()
        try:
            reply = requests.get(url, timeout=60)
        except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
            self.unanswered += 1
            return
        assert reply.ok, reply.text
        load = Load.of(reply.json()["metadata"])
        self.sightings.append(
            Sighting(namespace, acknowledged, outage or self._outage.is_set(), load)
        )


class RowCounts:
    """How many rows each namespace must have at any offsets."""

    def __init__(self, records: list[Record], *, keyed: bool):
        self._offsets = defaultdict(list)
        self._live = defaultdict(lambda: [0])  # by partition, after each of its records
        present = defaultdict(set)
        for record in records:
            keys = present[record.partition]
            if record.text is None:
                keys.discard(record.key)
            else:
                keys.add(record.key if keyed else record.offset)
            self._offsets[record.partition].append(record.offset)
            self._live[record.partition].append(len(keys))

    def at(self, namespace: str, offsets: dict[int, int]) -> int:
        read = {p: bisect_left(self._offsets[p], offset) for p, offset in offsets.items()}
        return sum(n if namespace == "log" else self._live[p][n] for p, n in read.items())


def check_loads(sightings: list[Sighting], counts: RowCounts):
    before = {}
    for namespace, acknowledged, outage, load in sightings:
        assert not load.incomplete
        assert outage or not load.stale, f"{load} is stale though Kafka was up"
        assert load.rows == counts.at(namespace, load.offsets), f"{namespace}: {load}"
        assert reaches(load, before), f"{load} came after offsets {before}"
        assert load.stale or reaches(load, acknowledged), f"{load} lacks {acknowledged}"
        before = load.offsets


def reaches(load: Load, offsets: dict[int, int]) -> bool:
    return all(load.offsets[p] >= offset for p, offset in offsets.items())


def kill_and_restart(
    frazil: Frazil, broker: Broker, outage: Event, work: list[Background], options
):
    """Kills the gateway at random moments, also as it starts and while the broker is down."""
    random = Random(options.seed)
    with_broker = random.sample(range(options.kills), options.broker_kills)
    for number in range(options.kills):
        if number in with_broker:
            outage.set()
            broker.kill()
        # Short lives are likelier, so that many end in recovery.
        time.sleep(LONGEST_LIFE * random.random() ** 2)
        frazil.kill()
        frazil.start()
        if number in with_broker:
            broker.start()
            wait_until_fresh(frazil)
            outage.clear()
        for part in work:
            part.check()


def wait_until_fresh(frazil: Frazil):
    for topic in TOPICS:
        wait_until(lambda t=topic: not frazil.look(f"live.{t}").stale, f"{topic} to heal")


class Hasty(Frazil):
    """Counts as started once it listens, which is before its tables are ready."""

    def is_ready(self):
        return True


def test_kills_lose_and_repeat_nothing(broker, binary, tmp_path, options):
    writers = []
    for topic, (kind, keyed) in TOPICS.items():
        broker.create_topic(topic, compacted=keyed, partitions=4)
        changes = updates(Random(f"{options.seed} {topic}"), KEYS, deletes=0.1 if keyed else 0)
        writers.append(kind(broker.address, topic, changes, options.rate // len(TOPICS)))

    with Hasty(binary, tmp_path, broker, *TOPICS, history=HISTORY) as frazil:
        wait_until_fresh(frazil)
        outage = Event()
        loaders = [Loader(frazil, writer, outage) for writer in writers]
        with ExitStack() as running:
            work = [running.enter_context(part) for part in writers + loaders]
            kill_and_restart(frazil, broker, outage, work, options)
        wait_until_fresh(frazil)

        print(f"\n{options.kills} kills of the gateway and {options.broker_kills} of the broker")
        for writer, loader in zip(writers, loaders, strict=True):
            check_table(frazil, broker, writer, loader)


def check_table(frazil: Frazil, broker: Broker, writer: Writer, loader: Loader):
    topic, (_, keyed) = writer.topic, TOPICS[writer.topic]
    records = list(consume(broker.address, topic))
    stale = Counter(sighting.load.stale for sighting in loader.sightings)
    print(
        f"{topic}: {len(records)} records; loads: {stale[False]} fresh, {stale[True]} stale, "
        f"{loader.unanswered} unanswered"
    )
    assert len(records) == writer.records, "Kafka itself lost or repeated records"
    assert_same(frazil.rows(f"log.{topic}"), records)
    assert_same(frazil.rows(f"live.{topic}"), latest(records) if keyed else records)
    check_loads(loader.sightings, RowCounts(records, keyed=keyed))
    assert stale[False], "no load was fresh"
    print(frazil.must("verify", topic))
