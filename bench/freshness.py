"""From a producer's ack to the end of the first table load that holds the record."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import quantiles

from check import check_gateway, check_peer
from flink import Flink
from frazil import Frazil
from meter import Figures, cpu_seconds, medians
from rig import Rig
from sink import Sink
from traffic import Workload

RATE = 10_000
SECONDS = 15
COMMIT_BYTES = 16 << 10

PEER_COMMIT_SECONDS = 1


def _time_fsync(directory: Path, seconds: float) -> float:
    """The p99 of appending about one commit's bytes to a file and syncing it, in milliseconds."""
    times, end = [], time.monotonic() + seconds
    with (directory / "log").open("wb", buffering=0) as log:
        while (start := time.monotonic()) < end:
            log.write(os.urandom(COMMIT_BYTES))
            os.fsync(log.fileno())
            times.append(1000 * (time.monotonic() - start))
            time.sleep(0.005)
    return quantiles(times, n=100, method="inclusive")[-1]


def of_frazil(rig: Rig):
    """Beside it are the two waits that no durable table can avoid, under the same traffic."""
    seconds = SECONDS * rig.scale
    workload = Workload.standard(int(RATE * seconds))

    def probe(topic: str, *flags) -> Figures:
        return workload.ask("probe", *rig.to(topic), "--rate", RATE, *flags)

    def run() -> Figures:
        topic = rig.new_topic()
        with Frazil(rig, {topic: "keyed"}) as frazil:
            figures = probe(topic, "--url", frazil.table_url(topic))
            figures["cores"] = cpu_seconds(frazil.pid) / seconds
            check_gateway(frazil.url, topic, workload, "live")
        with ThreadPoolExecutor() as pool:
            fsync = pool.submit(_time_fsync, rig.scratch(), seconds)
            figures["consumer_p99_ms"] = probe(rig.new_topic(), "--consumer")["p99_ms"]
            figures["fsync_p99_ms"] = fsync.result()
        return figures

    run()  # It warms up the broker.
    figures = medians(run, rig.runs)
    least = figures["consumer_p99_ms"] + figures["fsync_p99_ms"]
    yield "Frazil: freshness", figures | {"over_consumer_and_fsync": figures["p99_ms"] / least}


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
