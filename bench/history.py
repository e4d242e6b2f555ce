"""What frequent reads leave behind. Each read that finds new records makes a commit."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import requests

from check import check, check_gateway
from engines.duckdb import DuckDB
from frazil import Frazil
from meter import Figures, Meter, megabytes, wait_until_idle
from rig import Rig
from traffic import Workload

LOOP_SECONDS = 3600
LOOP_RATE = 1000
LOOP_KEYS = 100_000
# Progress is printed after each of these steps. The early snapshot is from the end of the first.
LOOP_STEPS = 20

SLOW_TABLES = 20
SLOW_RATE = 10
SLOW_SECONDS = 120
LOOKUP_EVERY_SECONDS = 60

EPOCH_SHIFT = 48


def _usage(directory: Path) -> Figures:
    sizes = []
    for folder, _, names in os.walk(directory):
        for name in names:
            with suppress(FileNotFoundError):
                sizes.append(Path(folder, name).stat().st_size)
    return {"files": len(sizes), "disk_mb": sum(sizes) / 1e6}


def _load(frazil: Frazil, topic: str) -> dict:
    reply = requests.get(frazil.table_url(topic), timeout=3600)
    reply.raise_for_status()
    return reply.json()


def _commits(loaded: dict) -> int:
    return loaded["metadata"]["current-snapshot-id"] % (1 << EPOCH_SHIFT)


@contextmanager
def _running(command: list) -> Iterator[dict]:
    """Runs a command of bin/traffic until the block ends, and then fills in its answer."""
    answer = {}
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        try:
            yield answer
        finally:
            child.send_signal(signal.SIGINT)
        answer |= json.load(child.stdout)


def _check_snapshot(url: str, loaded: dict, workload: Workload):
    """Reads it by its metadata file, because a busy table lists few of its old snapshots."""
    engine, config = DuckDB(url, "v2", "Connect"), loaded["config"]
    engine.sql(
        f"CREATE SECRET (TYPE s3, ENDPOINT '{url.removeprefix('http://')}', USE_SSL false, "
        f"URL_STYLE 'path', REGION '{config['s3.region']}', "
        f"KEY_ID '{config['s3.access-key-id']}', SECRET '{config['s3.secret-access-key']}')"
    )
    check(engine.sql, f"iceberg_scan('{loaded['metadata-location']}')", workload, "live")


def looping_client(rig: Rig):
    topic, workload = rig.new_topic(), Workload(0, LOOP_KEYS, Deletes=0.125)
    step_records = rig.scaled(LOOP_SECONDS * LOOP_RATE) // LOOP_STEPS
    with Frazil(rig, {topic: "keyed"}) as frazil:
        meter, resident, early = Meter(frazil.pid), [], None
        with _running(workload.command("loop", "--url", frazil.table_url(topic))) as loop:
            for step in range(1, LOOP_STEPS + 1):
                sent, workload = workload.Records, workload.extended(step_records)
                workload.ask("produce", *rig.to(topic), "--from", sent, "--rate", LOOP_RATE)
                loaded = _load(frazil, topic)
                early = early or (loaded, workload)
                resident.append(megabytes(frazil.pid, "VmRSS"))
                progress = {"commits": _commits(loaded), "resident_mb": resident[-1]}
                yield f"Looping client: {step}/{LOOP_STEPS}", progress | _usage(frazil.data)
        spent, figures = meter.read(), _usage(frazil.data)

        frazil.kill()
        start = time.monotonic()
        frazil.start()
        frazil.catch_up(topic)
        figures["restart_s"] = time.monotonic() - start
        _check_snapshot(frazil.url, *early)
        check_gateway(frazil.url, topic, workload, "live")

    with Frazil(rig, {topic: "keyed"}) as bulk:
        bulk.catch_up(topic)
        wait_until_idle(bulk.pid)
        figures["bulk_mb"] = _usage(bulk.data)["disk_mb"]
    quarter = LOOP_STEPS // 4
    figures |= {
        "disk_over_bulk": figures["disk_mb"] / figures["bulk_mb"],
        "peak_mb": spent["peak_mb"],
        "last_over_second_quarter_mb": sum(resident[-quarter:]) / sum(resident[quarter:][:quarter]),
        "cores": spent["cpu_s"] / spent["wall_s"],
    }
    yield "Looping client", {"loads": loop["loads"], "commits": _commits(loaded)} | figures


def slow_tables(rig: Rig):
    """A lookup keeps its table fresh for a minute, so these tables commit all the time."""
    topics = [rig.new_topic(partitions=1) for _ in range(SLOW_TABLES)]
    seconds, workload = SLOW_SECONDS * rig.scale, Workload(100, 100)
    brokers = rig.to(",".join(topics))
    workload.ask("produce", *brokers)
    with Frazil(rig, dict.fromkeys(topics, "keyed")) as frazil:
        before = sum(_commits(_load(frazil, topic)) for topic in topics)
        flags = ["--from", workload.Records, "--rate", SLOW_RATE]
        endless = workload.extended(24 * 3600 * SLOW_RATE)
        with _running(endless.command("produce", *brokers, *flags)) as produced:
            meter, end = Meter(frazil.pid), time.monotonic() + seconds
            while (left := end - time.monotonic()) > 0:
                for topic in topics:
                    url = f"{frazil.url}/api/v1/tables/{topic}/lookup"
                    requests.get(url, params={"id": 1}, timeout=60).raise_for_status()
                time.sleep(min(left, LOOKUP_EVERY_SECONDS))
            spent, figures = meter.read(), _usage(frazil.data)
        figures["commits"] = sum(_commits(_load(frazil, topic)) for topic in topics) - before
        check_gateway(frazil.url, topics[-1], replace(workload, Records=produced["next"]), "live")
    figures["core_percent"] = 100 * spent["cpu_s"] / spent["wall_s"]
    yield "Slow tables with lookups", {"seconds": seconds} | figures
