"""What the tests ask of every engine."""

from abc import ABC, abstractmethod
from datetime import UTC, datetime, timedelta
from itertools import count

from engines.snippets import snippet

Rows = list[dict]

WAITING_SECTION = "Waiting for a backfill"

_attachments = count()


class Engine(ABC):
    """An engine attached to one gateway. Tables are named like `live.orders`.

    Each subclass attaches with the snippet that its `connect` argument names.
    """

    name: str  # Its section on the engines page.
    has_binary = True  # Whether it tells bytes from text.

    def __init__(self, url: str, version: str):
        self.catalog = f"frazil_{next(_attachments)}"
        self._examples = {"http://127.0.0.1:8181": url, "v2": version, "frazil": self.catalog}

    def snippet(self, comment: str, examples: dict | None = None, section: str = "") -> str:
        return snippet(section or self.name, comment, self._examples | (examples or {}))

    def wait_longer(self):  # noqa: B027 - most engines have no such setting
        """Applies the page's setting for how long to wait for a `loadTable` answer."""

    def rows(self, table: str) -> Rows:
        return self.read("Read", {"live.orders": table})

    def rows_at_snapshot(self, table: str, snapshot_id: int) -> Rows:
        return self.read("Read a snapshot", {"live.orders": table, "4242": snapshot_id})

    def rows_at_time(self, table: str, millis: int) -> Rows:
        time = datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=millis)
        text = time.strftime("%Y-%m-%d %H:%M:%S.%f")[:-3]
        examples = {"live.orders": table, "1769860800000": millis, "2026-01-31 12:00:00": text}
        return self.read("Read as of a time", examples)

    @abstractmethod
    def read(self, comment: str, examples: dict) -> Rows:
        """Runs the snippet with this comment."""

    @abstractmethod
    def rows_where(self, table: str, condition: str) -> Rows: ...

    @abstractmethod
    def count(self, table: str) -> int:
        """Counts the engine's own way, which may be from metadata alone."""

    @abstractmethod
    def copy_into_itself(self, table: str): ...


class SQLEngine(Engine):
    @abstractmethod
    def sql(self, statement: str) -> Rows: ...

    def read(self, comment, examples):
        return self.sql(self.snippet(comment, examples).rstrip(";"))

    def rows_where(self, table, condition):
        return self.sql(f"SELECT * FROM {self._qualified(table)} WHERE {condition}")

    def count(self, table):
        return self.sql(f"SELECT count(*) AS n FROM {self._qualified(table)}")[0]["n"]

    def copy_into_itself(self, table):
        self.sql(f"INSERT INTO {self._qualified(table)} SELECT * FROM {self._qualified(table)}")

    def _qualified(self, table: str) -> str:
        query = self.snippet("Read", {"live.orders": table})
        return query.removeprefix("SELECT * FROM ").rstrip(";")
