"""Many topics, and a topic of many partitions."""

import time
from statistics import median

import requests
from confluent_kafka.admin import NewTopic

from check import check_gateway
from frazil import Frazil
from meter import Figures, Meter, cpu_seconds, megabytes
from rig import Rig, TunedBroker
from traffic import Workload

QUIET_TOPICS = 10_000
TOPICS_PER_REQUEST = 500
SETTLE_SECONDS = 15
# Go collects garbage at least this often, so the measurement includes a collection.
QUIET_SECONDS = 120

MANY_PARTITIONS = 500
COMMITS = 600
RECORDS_PER_COMMIT = 2000
# What the engines' catalog clients send.
CLIENTS = {
    "spark": {"Accept-Encoding": "gzip, deflate, x-gzip"},
    "duckdb": {"Accept-Encoding": None, "User-Agent": "duckdb/v1.5.5"},
}


class LargeBroker(TunedBroker):
    jvm = (*TunedBroker.jvm, "-Xmx2g")


def quiet(shared: Rig):
    """It has a broker of its own, so that the topics do not slow down later sections."""
    topics = [f"quiet{n}" for n in range(shared.scaled(QUIET_TOPICS))]
    workload = Workload.standard(100)
    with LargeBroker(shared.scratch()) as broker:
        rig = Rig(shared.directory, broker, shared.registry, shared.scale, shared.runs)
        admin = broker.admin()
        for first in range(0, len(topics), TOPICS_PER_REQUEST):
            batch = topics[first : first + TOPICS_PER_REQUEST]
            for made in admin.create_topics([NewTopic(topic, 1) for topic in batch]).values():
                made.result()
            workload.ask("produce", *rig.to(",".join(batch)))
        yield f"Quiet topics: {len(topics)}", _idle(rig, "quiet*", topics, workload)

        lake, tenth = rig.scratch(), topics[::10]
        figures = _idle(rig, "quiet*0", tenth, workload, cluster=lake.name, lake=str(lake))
        yield f"Quiet topics: {len(tenth)}, in a cluster", figures


def _idle(rig: Rig, pattern: str, topics: list[str], workload: Workload, **settings) -> Figures:
    start = time.monotonic()
    with Frazil(rig, {pattern: "keyed"}, **settings) as frazil:
        for topic in topics:
            frazil.catch_up(topic)
        starting = {
            "start_s": time.monotonic() - start,
            "start_cpu_s": cpu_seconds(frazil.pid),
            "start_peak_mb": megabytes(frazil.pid),
        }
        time.sleep(SETTLE_SECONDS)
        meter = Meter(frazil.pid)
        time.sleep(QUIET_SECONDS * rig.scale)
        spent = meter.read()
        check_gateway(frazil.url, topics[-1], workload, "live")
    share = 100 * spent["cpu_s"] / spent["wall_s"]
    return {"core_percent": share, "mb": spent["peak_mb"]} | starting


def many_partitions(rig: Rig):
    """Nearly every partition moves in every commit, which is the worst case for compression."""
    topic, workload = rig.new_topic(MANY_PARTITIONS), Workload(0, 100_000)
    with Frazil(rig, {topic: "keyed"}) as frazil:
        for _ in range(rig.scaled(COMMITS)):
            sent, workload = workload.Records, workload.extended(RECORDS_PER_COMMIT)
            workload.ask("produce", *rig.to(topic), "--from", sent)
            frazil.catch_up(topic)
        check_gateway(frazil.url, topic, workload, "live")
        for client, headers in CLIENTS.items():
            replies = [
                requests.get(frazil.table_url(topic), headers=headers, timeout=60) for _ in range(9)
            ]
            figures = {
                "wire_kb": int(replies[-1].headers["Content-Length"]) / 1000,
                "snapshots": len(replies[-1].json()["metadata"]["snapshots"]),
                "load_ms": median(1000 * reply.elapsed.total_seconds() for reply in replies),
            }
            yield f"{MANY_PARTITIONS} partitions: {client}", figures
