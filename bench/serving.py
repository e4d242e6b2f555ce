"""What lookups, the change stream and SQL cost, beside what they replace."""

import csv
import json
import signal
import subprocess
import time
from collections.abc import Callable
from functools import partial
from statistics import median

import duckdb
import psycopg
import redis
import requests
from pyarrow import flight

from frazil import Frazil
from meter import wait_until_idle
from rig import Rig
from services.gateway import Gateway
from services.process import Process
from tpch import KEYS, Tpch
from traffic import Workload

HOT_KEYS = 100_000
CHURN_RATE = 10_000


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


def _get(port: int, topic: str, keys: int, count: int, *flags) -> dict[str, float]:
    options = ["-p", port, "-r", keys, "-n", count, *flags, "--csv"]
    command = ["redis-benchmark", *map(str, options), "GET", f"{topic}:__rand_int__"]
    [row] = csv.DictReader(subprocess.check_output(command, text=True).splitlines())
    return {"per_s": float(row["rps"]), "p99_ms": float(row["p99_latency_ms"])}


def lookups(rig: Rig):
    topic, keys = rig.new_topic(), rig.scaled(1_000_000)
    workload, hot = Workload(keys, keys), rig.scaled(HOT_KEYS)
    workload.ask("produce", *rig.to(topic))
    with Frazil(rig, {topic: "keyed"}) as frazil, Redis(rig.scratch()) as peer:
        frazil.catch_up(topic)
        wait_until_idle(frazil.pid)
        ours, theirs = redis.Redis(port=frazil.ports["redis"]), redis.Redis(port=peer.port)
        for first in range(0, hot, 1000):
            names = [f"{topic}:{key:012}" for key in range(first, first + 1000)]
            rows = ours.mget(names)
            assert [json.loads(row)["id"] for row in rows] == list(range(first, first + 1000))
            theirs.mset(dict(zip(names, rows, strict=True)))
        for depth in (1, 16):
            for name, port in (("Frazil", frazil.ports["redis"]), ("Redis", peer.port)):
                runs = [_get(port, topic, hot, 500_000, "-P", depth) for _ in range(rig.runs)]
                runs.sort(key=lambda run: run["per_s"])
                yield f"Cached, {depth} at a time: {name}", runs[len(runs) // 2]

        frazil.restart()
        port = frazil.ports["redis"]
        assert redis.Redis(port=port).get(f"{topic}:0")
        yield "Uncached", _get(port, topic, keys, 10_000, "-c", 2)
        flags = [*rig.to(topic), "--from", keys, "--rate", CHURN_RATE]
        command = workload.extended(3600 * CHURN_RATE).command("produce", *flags)
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as churn:
            try:
                yield "Uncached, under ingest", _get(port, topic, keys, 10_000, "-c", 2)
            finally:
                churn.send_signal(signal.SIGINT)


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
            select = partial(_select, frazil, topic)
            runs = {case: partial(select, *wanted) for case, wanted in filters.items()}
            yield f"Filter, {name}", {case: 1000 * _seconds(run, 7) for case, run in runs.items()}


def _select(frazil: Frazil, table: str, where: str, rows: int):
    query = {"sql": f"select * from {table} where {where}"}
    assert len(requests.post(f"{frazil.url}/api/v1/sql", json=query).json()["rows"]) == rows
