"""From a producer's ack to the end of the first table load that holds the record."""

from pathlib import Path

from check import check_gateway, check_peer
from flink import Flink
from frazil import Frazil
from meter import Figures, cpu_seconds, medians
from rig import Rig
from sink import Sink
from traffic import Workload

RATE = 10_000
SECONDS = 15

PEER_COMMIT_SECONDS = 1


def of_frazil(rig: Rig):
    workload = Workload.standard(RATE * SECONDS)

    def run() -> Figures:
        topic = rig.new_topic()
        with Frazil(rig, {topic: "keyed"}) as frazil:
            url = frazil.table_url(topic)
            figures = workload.ask("probe", *rig.to(topic), "--rate", RATE, "--url", url)
            figures["cores"] = cpu_seconds(frazil.pid) / SECONDS
            check_gateway(frazil.url, topic, workload, "live")
        return figures

    run()  # It warms up the broker.
    yield "Frazil: freshness", medians(run, rig.runs)


def of_peers(rig: Rig):
    """A peer's snapshot names no offsets, so its topic has one partition, and only inserts."""
    workload = Workload(Records=RATE * SECONDS, Keys=RATE * SECONDS)
    warm_up = Workload.standard(workload.Records)

    def probe(topic: str, table: Path) -> Figures:
        figures = workload.ask("probe", *rig.to(topic), "--rate", RATE, "--directory", table)
        check_peer(table, workload, "live")
        return {name: figures[name] for name in ("p50_ms", "p99_ms")}

    with Sink(rig) as sink:
        sink.ingest(warm_up)
        topic = rig.new_topic(partitions=1)
        yield "Connect sink: freshness", probe(topic, sink.follow(topic, PEER_COMMIT_SECONDS))
    with Flink(rig) as flink:
        flink.ingest(warm_up)
        topic = rig.new_topic(partitions=1)
        table = flink.follow(topic, workload, PEER_COMMIT_SECONDS)
        yield "Flink upsert: freshness", probe(topic, table)
