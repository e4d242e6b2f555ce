"""What lookups, the change stream and SQL cost, beside what they replace."""

import csv
import json
import signal
import subprocess
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import median

import duckdb
import psycopg
import redis
import requests
from pyarrow import flight

from frazil import Frazil, ingest
from meter import Figures, Meter, cpu_seconds, disk_megabytes, medians, wait_until_idle
from rig import Rig
from services.gateway import Gateway
from services.process import Process, wait_until
from tpch import KEYS, Tpch
from traffic import Workload

HOT_KEYS = 100_000
CHURN_RATE = 10_000
# How many lookups a run makes, by how many each connection sends at a time.
LOOKUPS_BY_DEPTH = {1: 250_000, 16: 2_000_000}


def _seconds(run: Callable[[], object], times: int) -> float:
    def once():
        start = time.monotonic()
        run()
        return time.monotonic() - start

    return median(once() for _ in range(times))


class Redis(Process):
    def command(self):
        return ["redis-server", "--bind", self.host, "--port", str(self.port), "--save", ""]

    def is_ready(self):
        return True


# Gives Redis a range of keys with the same value, much sooner than a client could.
_FILL = """
for key = tonumber(ARGV[2]), tonumber(ARGV[3]) - 1 do
    redis.call('SET', string.format('%s:%012d', ARGV[1], key), ARGV[4])
end
"""


def _get(pid: int, port: int, topic: str, keys: int, count: int, depth: int) -> Figures:
    options = ["-p", port, "-r", keys, "-n", count, "-P", depth, "--csv"]
    command = ["redis-benchmark", *map(str, options), "GET", f"{topic}:__rand_int__"]
    before = cpu_seconds(pid)
    [row] = csv.DictReader(subprocess.check_output(command, text=True).splitlines())
    cpu_us = 1e6 * (cpu_seconds(pid) - before) / count
    return {"per_s": float(row["rps"]), "p99_ms": float(row["p99_latency_ms"]), "cpu_us": cpu_us}


def lookups(rig: Rig):
    """The cache holds the hot keys' rows, and under 2% of the rows of 10M keys."""
    topic, keys = rig.new_topic(), rig.scaled(10_000_000)
    workload, hot = Workload(keys, keys), min(HOT_KEYS, keys // 10)
    workload.ask("produce", *rig.to(topic))
    with Frazil(rig, {topic: "keyed"}) as frazil, Redis(rig.scratch()) as peer:
        frazil.catch_up(topic)
        wait_until_idle(frazil.pid)
        ours, theirs = redis.Redis(port=frazil.ports["redis"]), redis.Redis(port=peer.port)
        get_ours = partial(_get, frazil.pid, frazil.ports["redis"], topic)
        get_theirs = partial(_get, peer.pid, peer.port, topic)

        def compare(case: str, among: int):
            for depth, count in LOOKUPS_BY_DEPTH.items():
                run = (among, max(rig.scaled(count), count // 5), depth)
                mine = medians(partial(get_ours, *run), rig.runs)
                other = medians(partial(get_theirs, *run), rig.runs)
                ratio = {"of_redis": mine["per_s"] / other["per_s"]}
                yield f"{case}, {depth} at a time: Frazil", mine | ratio
                yield f"{case}, {depth} at a time: Redis", other

        meter = Meter(frazil.pid)
        for first in range(0, hot, 1000):  # So many lookups also have the row store built.
            ids = range(first, min(first + 1000, hot))
            names = [f"{topic}:{key:012}" for key in ids]
            rows = ours.mget(names)
            assert [json.loads(row)["id"] for row in rows] == list(ids)
            theirs.mset(dict(zip(names, rows, strict=True)))
        wait_until_idle(frazil.pid)
        size = sum(path.stat().st_size for path in frazil.data.rglob("*.rows"))
        sizes = {"disk_mb": size / 1e6, "chunks_mb": disk_megabytes(frazil.data)}
        yield "Building the row store", meter.read() | sizes
        yield from compare("Cached", hot)

        for first in range(hot, keys, 500_000):
            theirs.eval(_FILL, 0, topic, first, min(first + 500_000, keys), rows[0])
        yield from compare("Uncached", keys)
        flags = [*rig.to(topic), "--from", keys, "--rate", CHURN_RATE]
        command = workload.extended(3600 * CHURN_RATE).command("produce", *flags)
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as churn:
            try:
                yield "Uncached, under ingest", get_ours(keys, rig.scaled(200_000), 1)
            finally:
                churn.send_signal(signal.SIGINT)


def previous_rows(rig: Rig):
    """Four records in five are updates that keep one column of their key's previous row."""
    records = rig.scaled(2_000_000)
    for name, format_, settings in (
        ("merge: partial", "json", {"merge": "partial"}),
        ("All-TOAST updates", "debezium", {}),
    ):
        whole = Workload(records, records // 5, Format=format_)
        plain = medians(partial(ingest, rig, whole, "keyed"), rig.runs)
        kept = replace(whole, KeepsNote=True)
        ours = medians(partial(ingest, rig, kept, "keyed", **settings), rig.runs)
        ratios = {f"of_plain_by_{by}": plain[f"{by}_s"] / ours[f"{by}_s"] for by in ("cpu", "wall")}
        yield f"{name}: plain", {"records_per_cpu_s": records / plain["cpu_s"]} | plain
        yield name, {"records_per_cpu_s": records / ours["cpu_s"]} | ours | ratios


def stream(rig: Rig):
    records = rig.scaled(200_000)
    workload = Workload(records, records, Columns=200)
    topic, names = rig.topic_of(workload), [column["name"] for column in workload.columns()]
    with Frazil(rig, {topic: "keyed"}) as frazil:
        frazil.catch_up(topic)
        wait_until_idle(frazil.pid)
        client = flight.connect(f"grpc://127.0.0.1:{frazil.ports['flight']}")
        # The first 12 are the workload's own, and the rest take four types in turn.
        for columns in (names, names[:2] + names[12:30]):
            ticket = flight.Ticket(
                json.dumps({"table": topic, "columns": columns, "follow": False})
            )
            table = client.do_get(ticket).read_all()
            assert table.num_rows == records
            wall = _seconds(lambda ticket=ticket: client.do_get(ticket).read_all(), rig.runs)
            yield f"Stream: {len(columns)} columns", {"mb": table.nbytes / 1e6, "ms": 1000 * wall}
    consume = ("consume", *rig.to(topic), "--decode")
    yield "Consume and decode", {"ms": 1000 * _seconds(lambda: workload.ask(*consume), rig.runs)}


def _fetch(engine, query: str) -> list:
    return engine.execute(query).fetchall()


def tpch(rig: Rig):
    data, directory = Tpch(0.5 * rig.scale), rig.scratch()
    data.send(rig.broker)
    plain = duckdb.connect()
    for table in KEYS:
        data.database.execute(f"COPY {table} TO '{directory}/{table}.parquet'")
        plain.execute(f"CREATE VIEW {table} AS FROM '{directory}/{table}.parquet'")
    with (
        Gateway(directory, rig.broker, config=data.settings() | {"max_wait": "1h"}) as frazil,
        psycopg.connect(f"postgresql://127.0.0.1:{frazil.ports['sql']}", autocommit=True) as ours,
    ):
        ours.execute("SET result_cache = off")
        for table in KEYS:
            requests.get(f"{frazil.url}/v1/namespaces/live/tables/{table}").raise_for_status()
        wait_until_idle(frazil.pid)
        total = {"frazil_ms": 0.0, "parquet_ms": 0.0}
        for _, query in data.queries:
            assert len(_fetch(ours, query)) == len(_fetch(plain, query))
            for name, engine in zip(total, (ours, plain), strict=True):
                total[name] += 1000 * _seconds(partial(_fetch, engine, query), rig.runs)
        yield "TPC-H, all 22 queries", total


def indexed(rig: Rig):
    """Each customer has 40 of the rows, spread over the whole topic."""
    records = rig.scaled(10_000_000)
    workload = Workload(records, records)
    topic = rig.topic_of(workload)
    consume = ("consume", *rig.to(topic), "--decode")
    yield "Consume and filter", {"ms": 1000 * _seconds(lambda: workload.ask(*consume), 1)}
    filters = {
        "spread_ms": ("customer_id = 7919", len(range(1, records, 250_007))),
        "absent_ms": ("email = 'customer-5x@example.com'", 0),
    }
    for name, index in (("no index", []), ("indexed", ["customer_id", "email"])):
        settings = {"tables": {topic: {"mode": "append", "index": index}}}
        with Frazil(rig, {topic: "append"}, **settings) as frazil:
            frazil.catch_up(topic)
            wait_until_idle(frazil.pid)
            for where, _ in filters.values():
                _await_index(frazil, f"select * from {topic} where {where}")
            select = partial(_select, frazil, topic)
            runs = {case: partial(select, *wanted) for case, wanted in filters.items()}
            yield f"Filter, {name}", {case: 1000 * _seconds(run, 7) for case, run in runs.items()}


def _rows(frazil: Frazil, sql: str) -> list:
    query = {"sql": sql, "result_cache": False}
    return requests.post(f"{frazil.url}/api/v1/sql", json=query).json()["rows"]


def _await_index(frazil: Frazil, sql: str):
    """The first queries have the index and the row store built, in the background."""

    def is_built():
        _rows(frazil, sql)
        wait_until_idle(frazil.pid)
        return "being built" not in str(_rows(frazil, f"explain {sql}"))

    wait_until(is_built, "the index to be built", seconds=1800)


def _select(frazil: Frazil, table: str, where: str, rows: int):
    assert len(_rows(frazil, f"select * from {table} where {where}")) == rows
