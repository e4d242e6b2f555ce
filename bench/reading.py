"""What a reader pays for a table that keeps changing."""

import json
import signal
import subprocess
import time
from collections import defaultdict
from dataclasses import replace
from statistics import median

from pyiceberg.catalog import load_catalog

from check import check_gateway
from engines.duckdb import DuckDB
from engines.spark import Spark, start_session
from frazil import Frazil
from meter import wait_until_idle
from rig import Rig
from traffic import Workload

KEYS = 1_000_000
PLANS = 30
SCANS = 7
CHURN_RATE = 1000
VERSIONS = ("v2", "v3")
QUERY = (
    "SELECT city, count(*), sum(total), max(updated_at), sum(length(note)) FROM {} GROUP BY city"
)


def _changing(rig: Rig, keys: int) -> tuple[str, Workload]:
    """A topic of its own, whose table starts with a fifth of its rows superseded."""
    topic, workload = rig.new_topic(), Workload(keys + keys // 4, keys, Deletes=0.125)
    workload.ask("produce", *rig.to(topic))
    return topic, workload


def planning(rig: Rig):
    for keys in (rig.scaled(KEYS) // 10, rig.scaled(KEYS)):
        (topic, workload), times = _changing(rig, keys), defaultdict(list)
        with Frazil(rig, {topic: "keyed"}) as frazil:
            frazil.catch_up(topic)
            wait_until_idle(frazil.pid)
            for version in VERSIONS * PLANS:
                catalog = load_catalog("frazil", uri=frazil.url, warehouse=version)
                sent, workload = workload.Records, workload.extended(100)
                workload.ask("produce", *rig.to(topic), "--from", sent)
                start = time.monotonic()
                list(catalog.load_table(f"live.{topic}").scan().plan_files())
                times[f"{version}_ms"].append(1000 * (time.monotonic() - start))
            check_gateway(frazil.url, topic, workload, "live")
        yield f"Load and plan: {keys} keys", {name: median(ms) for name, ms in times.items()}


def scanning(rig: Rig):
    """The churn goes on through both scans, so that they share the machine alike."""
    topic, workload = _changing(rig, rig.scaled(KEYS))
    tables = {"live": topic, "compacted": rig.topic_of(workload, "live")}
    with Frazil(rig, {topic: "keyed", tables["compacted"]: "append"}) as frazil:
        for table in tables.values():
            frazil.catch_up(table)
        wait_until_idle(frazil.pid)
        spark = start_session(rig.scratch(), ["-XX:+UseParallelGC"])
        flags = ["--from", workload.Records, "--rate", CHURN_RATE]
        command = workload.extended(3600 * CHURN_RATE).command("produce", *rig.to(topic), *flags)
        with subprocess.Popen(command, stdout=subprocess.PIPE) as churn:
            try:
                for version in VERSIONS:
                    duckdb = DuckDB(frazil.url, version, "Connect")
                    for engine in (duckdb, Spark(frazil.url, version, "Connect", spark)):
                        figures = _scan(engine, tables) | _describe(frazil, topic)
                        yield f"Scan: {engine.name} {version}", figures
            finally:
                churn.send_signal(signal.SIGINT)
                spark.stop()
            sent = json.load(churn.stdout)["next"]
        check_gateway(frazil.url, topic, replace(workload, Records=sent), "live")


def _scan(engine, tables: dict[str, str]) -> dict[str, float]:
    """The first three rounds warm the engine up."""
    times = defaultdict(list)
    for _ in range(3 + SCANS):
        for name, table in tables.items():
            start = time.monotonic()
            engine.sql(QUERY.format(f"{engine.catalog}.live.{table}"))
            times[f"{name}_ms"].append(1000 * (time.monotonic() - start))
    figures = {name: median(ms[3:]) for name, ms in times.items()}
    return figures | {"live_over_compacted": figures["live_ms"] / figures["compacted_ms"]}


def _describe(frazil: Frazil, topic: str) -> dict[str, float]:
    """A scan pays for each superseded row, and for each file."""
    summary = frazil.snapshot(f"live.{topic}")["summary"]
    superseded = int(summary["total-position-deletes"]) / int(summary["total-records"])
    return {"superseded_percent": 100 * superseded, "data_files": int(summary["total-data-files"])}
