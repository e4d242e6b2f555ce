"""Frazil with one materialized view, and the tables that it reads."""

import time

import requests

from engines.duckdb import DuckDB
from events import COLUMNS, Topics
from frazil import Frazil
from meter import FamilyMeter, Figures, family_cpu_seconds, wait_until_idle
from rig import Rig
from view_queries import Query

READ_EVERY_SECONDS = 1


class View(Frazil):
    """Entering it sends the stream's prelude, and waits until the view has that."""

    def __init__(self, rig: Rig, name: str, query: Query, topics: Topics):
        self._name, self._query, self._topics = name, query, topics
        mode = "keyed" if topics.stream.is_debezium else "append"
        tables = {
            topic: {"name": table, "mode": mode, "columns": _timestamps(table)}
            for table, topic in topics.names.items()
        }
        views = {name: {"sql": query.sql}}
        super().__init__(rig, dict.fromkeys(tables, mode), tables=tables, views=views)
        self.sql_url = f"{self.url}/api/v1/sql"

    def __enter__(self):
        self._topics.send(self._topics.stream.prelude)
        super().__enter__()
        try:
            self.catch_up(self._name)
            self.settle()
        except BaseException:
            self.__exit__()
            raise
        return self

    def catch_up(self, topic: str):
        reply = requests.get(self.table_url(topic), timeout=3600)
        if not reply.ok:
            raise RuntimeError(f"{reply.text}\n{self.log.read_text()[-2000:]}")

    def settle(self):
        wait_until_idle(self.pid, family_cpu_seconds)

    def view_status(self) -> dict:
        return next(table["view"] for table in self.statuses() if table["name"] == self._name)

    def keep_up(self, events: int, rate: int) -> Figures:
        """The wall time ends with the last read, and the CPU time once compaction has ended."""
        before = self.view_status()
        with FamilyMeter(self.pid) as meter:
            with self._topics.sending(events, rate) as producer:
                while producer.poll() is None:
                    start = time.monotonic()
                    self.catch_up(self._name)
                    time.sleep(max(start + READ_EVERY_SECONDS - time.monotonic(), 0))
            self.catch_up(self._name)
            wall = meter.read()["wall_s"]
            self.settle()
            figures = meter.read() | {"wall_s": wall}
        after = self.view_status()
        self.check()
        counts = {name: after[name] - before[name] for name in ("refreshes", "full_runs")}
        return figures | counts | {"method": after["method"]}

    def check(self):
        """Reads the view as an Iceberg table, and compares it with the plain query."""
        engine, path = DuckDB(self.url, "v2", "Connect"), self.directory / "result.parquet"
        engine.sql(f"COPY (FROM {engine.catalog}.live.{self._name}) TO '{path}'")
        self._query.check(self._topics.database(), f"'{path}'")


def _timestamps(table: str) -> dict[str, str]:
    return {name: "timestamp" for name, type_ in COLUMNS[table].items() if type_ == "TIMESTAMP"}
