"""The systems that answer the small queries, each with the same rows in a table `orders`."""

import os
import random
import re
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import chdb
import psycopg
import requests
from confluent_kafka import TopicPartition
from confluent_kafka.admin import OffsetSpec

from meter import Figures, cpu_seconds, family_cpu_seconds, wait_until_idle
from rig import PARTITIONS, TunedBroker
from services.gateway import Gateway
from services.postgres import Postgres
from services.process import wait_until
from traffic import Workload

CONNECTIONS = 16
CHANGES_PER_SECOND = 10_000
INDEXED = ("customer_id", "shop_id")


@dataclass(frozen=True)
class Query:
    # It has the variable :value, which is below `values`.
    sql: str
    values: int

    def of(self, value: int) -> str:
        return self.sql.replace(":value", str(value))


@contextmanager
def _loading(directory: Path):
    """Yields whether the directory is still to be loaded, and empties one that is half done."""
    done = directory / "loaded"
    if not done.exists():
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(parents=True)
    yield not done.exists()
    done.touch()


def _csv(workload: Workload) -> list[str]:
    return replace(workload, Format="csv").command("dump")


def _columns(workload: Workload, types: dict[str, str]) -> str:
    return ", ".join(f"{c['name']} {types[c['type']]}" for c in workload.columns())


def _figure(name: str, output: str) -> float:
    return float(re.search(rf"^{name}\D+([\d.]+)", output, re.MULTILINE)[1])


class Served:
    """A system that pgbench can ask."""

    directory: Path
    url: str
    pid: int

    def rows(self, sql: str, settings: str = "") -> list[tuple]:
        with psycopg.connect(self.url, autocommit=True, options=settings) as connection:
            return connection.execute(sql).fetchall()

    def _pgbench(self, name: str, script: str, *options) -> list[str]:
        path = self.directory / name
        path.write_text(script)
        return ["pgbench", "--no-vacuum", "--file", path, *map(str, options), self.url]

    def measure(self, query: Query, seconds: int, mode: str, settings: str = "") -> Figures:
        script = f"\\set value random(0, {query.values - 1})\n{query.sql};\n"
        options = ("--client", CONNECTIONS, "--jobs", 2, "--time", seconds, "--protocol", mode)
        command = self._pgbench("query.sql", script, *options)
        before = family_cpu_seconds(self.pid)
        env = os.environ | {"PGOPTIONS": settings}
        output = subprocess.check_output(command, text=True, env=env)
        cpu = family_cpu_seconds(self.pid) - before
        return {
            "per_s": _figure("tps", output),
            "mean_ms": _figure("latency average", output),
            "cpu_us": 1e6 * cpu / _figure("number of transactions actually processed", output),
        }

    def warm(self, query: Query, settings: str = ""):
        """Returns once a second of queries is at most a tenth faster than the one before."""
        last = 0.0
        while (rate := self.measure(query, 1, "prepared", settings)["per_s"]) > 1.1 * last:
            last = rate


class Frazil(Served):
    def __init__(self, directory: Path, workload: Workload):
        self.directory, self._workload = directory, workload

    @contextmanager
    def running(self):
        config = {"topics": "orders", "max_wait": "1h"}
        config["tables"] = {"orders": {"mode": "keyed", "index": INDEXED}}
        with _loading(self.directory) as is_new:
            for name in ("broker", "gateway"):
                (self.directory / name).mkdir(exist_ok=True)
            if is_new:
                with TunedBroker(self.directory / "broker") as broker:
                    broker.create_topic("orders", compacted=False, partitions=PARTITIONS)
                    self._workload.ask("produce", "--brokers", broker.address, "--topics", "orders")
                    broker.stop()
        with (
            TunedBroker(self.directory / "broker") as self._broker,
            Gateway(self.directory / "gateway", self._broker, config=config) as self._gateway,
        ):
            self.url = f"postgresql://127.0.0.1:{self._gateway.ports['sql']}/frazil"
            self.pid = self._gateway.pid
            self._catch_up()
            wait_until_idle(self.pid)
            try:
                yield self
            finally:
                self._gateway.stop()
                self._broker.stop()  # A killed one reads all of its log at the next start.

    def _catch_up(self):
        url = f"{self._gateway.url}/v1/namespaces/live/tables/orders"
        requests.get(url, timeout=3600).raise_for_status()

    def warm(self, query: Query, settings: str = ""):
        """The first queries have the indexes and the row store built, in the background."""

        def is_built():
            self.measure(query, 1, "prepared", settings)
            wait_until_idle(self.pid)
            return "being built" not in str(self.rows(f"EXPLAIN {query.of(1)}", settings))

        wait_until(is_built, "the indexes to be built", seconds=1800)
        self.prewarm()
        super().warm(query, settings)

    def prewarm(self):
        """Reads the table's files into the page cache, as pg_prewarm does for PostgreSQL."""
        for path in (self.directory / "gateway/data/tables/orders").iterdir():
            with suppress(FileNotFoundError), path.open("rb") as file:
                while file.read(1 << 20):
                    pass

    def ask_for_each_value(self, query: Query, settings: str):
        """Fills the cache of results, in both of pgbench's modes."""
        script = f"\\set value :next\n\\set next :next + 1\n{query.sql};\n"
        for mode in ("simple", "prepared"):
            options = ("--define", "next=0", "--transactions", query.values, "--protocol", mode)
            command = self._pgbench("each.sql", script, *options)
            subprocess.check_output(command, env=os.environ | {"PGOPTIONS": settings})

    def _records_sent(self) -> int:
        admin = self._broker.admin()
        latest = {TopicPartition("orders", p): OffsetSpec.latest() for p in range(PARTITIONS)}
        return sum(reply.result().offset for reply in admin.list_offsets(latest).values())

    @contextmanager
    def changing(self, _seconds: int):
        """Yields figures that it fills in at the end. A change counts once the table has it."""
        figures, first = {}, self._records_sent()
        to = ("--brokers", self._broker.address, "--topics", "orders")
        endless = replace(self._workload, Records=first + 3600 * CHANGES_PER_SECOND)
        command = endless.command("produce", *to, "--from", first, "--rate", CHANGES_PER_SECOND)
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as producer:
            try:
                wait_until(lambda: self._records_sent() > first, "the first change")
                first, start = self._records_sent(), time.monotonic()
                yield figures
            finally:
                producer.send_signal(signal.SIGINT)
        self._catch_up()
        figures["changes_per_s"] = (self._records_sent() - first) / (time.monotonic() - start)


class TunedPostgres(Postgres):
    stop_signal = signal.SIGINT  # It ends with a checkpoint, so the next start has nothing to redo.

    def __init__(self, directory: Path, rows: int):
        super().__init__(directory)
        self._megabytes = (
            128 + rows * 400 // 1_000_000
        )  # A row and its index entries take 250 bytes.

    def command(self):
        return [
            *super().command(),
            *("--fsync=on", "--wal_level=minimal", "--max_wal_senders=0", "--max_wal_size=16GB"),
            *(f"--shared_buffers={self._megabytes}MB", "--maintenance_work_mem=1GB"),
            *("--random_page_cost=1.1", "--jit=off", "--max_parallel_workers_per_gather=0"),
        ]


class PostgreSQL(Served):
    TYPES = (("long", "bigint"), ("double", "float8"), ("boolean", "boolean"), ("string", "text"))
    CHANGES_PER_TRANSACTION = 100

    def __init__(self, directory: Path, workload: Workload):
        self.directory, self._workload = directory, workload

    @contextmanager
    def running(self):
        with _loading(self.directory) as is_new:
            if is_new:
                with TunedPostgres(self.directory, self._workload.Keys) as server:
                    self._load(server)
        with TunedPostgres(self.directory, self._workload.Keys) as server:
            self.url, self.pid = server.url, server.pid
            self.rows("SELECT pg_prewarm(oid) FROM pg_class WHERE relname LIKE 'orders%'")
            yield self

    def _load(self, server: Postgres):
        create = f"CREATE TABLE orders ({_columns(self._workload, dict(self.TYPES))})"
        # The room in each page lets an update leave the indexes alone.
        statements = [
            f"{create} WITH (fillfactor = 90)",
            "COPY orders FROM STDIN (FORMAT csv, FREEZE)",
        ]
        psql = ["psql", "--no-psqlrc", "--quiet", "--single-transaction", "--set=ON_ERROR_STOP=1"]
        with subprocess.Popen(_csv(self._workload), stdout=subprocess.PIPE) as rows:
            commands = [f"--command={statement}" for statement in statements]
            subprocess.run([*psql, *commands, server.url], stdin=rows.stdout, check=True)
        server.execute("ALTER TABLE orders ADD PRIMARY KEY (id); CREATE EXTENSION pg_prewarm")
        for column in INDEXED:
            server.execute(f"CREATE INDEX ON orders ({column})")
        server.execute("VACUUM ANALYZE orders")

    @contextmanager
    def changing(self, seconds: int):
        """Yields figures that it fills in at the end."""
        figures, count = {}, self.CHANGES_PER_TRANSACTION
        script = "".join(f"\\set k{n} random(0, {self._workload.Keys - 1})\n" for n in range(count))
        keys = ", ".join(f":k{n}" for n in range(count))
        script += f"UPDATE orders SET updated_at = updated_at + 1 WHERE id IN ({keys});\n"
        options = ("--client", 4, "--rate", CHANGES_PER_SECOND // count, "--time", seconds)
        command = self._pgbench("changes.sql", script, *options, "--protocol", "prepared")
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as writer:
            yield figures
            figures["changes_per_s"] = count * _figure("tps", writer.communicate()[0])


class ChDB:
    """It runs in this process. Each of its tables is a ReplacingMergeTree, read with FINAL."""

    TYPES = (("long", "Int64"), ("double", "Float64"), ("boolean", "Bool"), ("string", "String"))
    # A query with FINAL uses no projection.
    # Sorting by shop is right only because no order changes its shop.
    LAYOUTS = (
        ("skip index", ", INDEX shops shop_id TYPE bloom_filter(0.001) GRANULARITY 1", "id"),
        ("sorted by shop", "", "(shop_id, id)"),
    )

    def __init__(self, directory: Path, workload: Workload):
        self.directory, self._workload = directory, workload

    @contextmanager
    def running(self):
        with _loading(self.directory) as is_new:
            self._connections = [chdb.connect(str(self.directory)) for _ in range(CONNECTIONS)]
            if is_new:
                self._load(self._connections[0])
        for connection in self._connections:
            connection.query("SET max_threads = 1")  # The connections keep the cores busy.
        try:
            yield self
        finally:
            for connection in self._connections:
                connection.close()

    def _load(self, connection):
        path, columns = self.directory / "rows.csv", _columns(self._workload, dict(self.TYPES))
        with path.open("wb") as file:
            subprocess.run(_csv(self._workload), stdout=file, check=True)
        for layout, index, order in self.LAYOUTS:
            connection.query(
                f"CREATE TABLE `{layout}` ({columns}{index})"
                " ENGINE = ReplacingMergeTree(updated_at)"
                f" ORDER BY {order} SETTINGS index_granularity = 1024"
            )
            connection.query(
                f"INSERT INTO `{layout}` SELECT * FROM file('{path}', CSV, '{columns}')"
            )
            connection.query(f"OPTIMIZE TABLE `{layout}` FINAL")
        path.unlink()

    def rows(self, sql: str, layout: str, connection: int = 0) -> list[tuple]:
        sql = sql.replace("FROM orders", f"FROM `{layout}` FINAL")
        lines = self._connections[connection].query(sql, "CSV").bytes().splitlines()
        return [tuple(map(float, line.split(b","))) for line in lines]

    def measure(self, query: Query, seconds: int, layout: str) -> Figures:
        def ask(connection: int) -> int:
            count = 0
            while time.monotonic() < start + seconds:
                self.rows(query.of(random.randrange(query.values)), layout, connection)
                count += 1
            return count

        before, start = cpu_seconds(os.getpid()), time.monotonic()
        with ThreadPoolExecutor(CONNECTIONS) as threads:
            count = sum(threads.map(ask, range(CONNECTIONS)))
        rate = count / (time.monotonic() - start)
        cpu_us = 1e6 * (cpu_seconds(os.getpid()) - before) / count
        return {"per_s": rate, "mean_ms": 1000 * CONNECTIONS / rate, "cpu_us": cpu_us}
