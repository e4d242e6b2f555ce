"""The gateway as its operator and a reader see it."""

import json
import subprocess
from pathlib import Path
from typing import NamedTuple

import pyiceberg.io.pyarrow  # noqa: F401 - or it loads within the first scan, as history runs out
import requests
from pyiceberg.catalog import load_catalog

from records import Record
from services.broker import Broker
from services.gateway import Gateway
from services.process import wait_until


class Load(NamedTuple):
    """What the catalog said about a table."""

    stale: bool
    incomplete: bool
    offsets: dict[int, int]
    rows: int

    @classmethod
    def of(cls, metadata: dict):
        current, properties = metadata["current-snapshot-id"], metadata["properties"]
        summary = next(s["summary"] for s in metadata["snapshots"] if s["snapshot-id"] == current)
        return cls(
            stale="frazil.stale" in properties,
            incomplete="frazil.incomplete" in properties,
            offsets={int(p): offset for p, offset in json.loads(summary["kafka.offsets"]).items()},
            rows=int(summary["total-records"]) - int(summary["total-position-deletes"]),
        )


class Frazil(Gateway):
    def __init__(self, binary: Path, directory: Path, broker: Broker, *topics: str, **settings):
        super().__init__(directory, broker, "--topics", f"^({'|'.join(topics)})$", config=settings)
        self._binary = binary

    def command(self):
        return [self._binary, *super().command()[1:]]

    def run(self, *arguments: str) -> subprocess.CompletedProcess:
        """Runs a subcommand against this gateway."""
        command = [self._binary, *arguments, "--url", self.url]
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run(command, timeout=600, check=False, **output)

    def must(self, *arguments: str) -> str:
        """Runs a subcommand that has to succeed, and returns what it printed."""
        done = self.run(*arguments)
        assert done.returncode == 0, done.stdout
        return done.stdout.strip()

    def look(self, table: str) -> Load:
        return Load.of(self.load(table))

    def rows(self, table: str) -> list[Record]:
        """Reads a table with PyIceberg, in the order of partitions and offsets."""
        columns = ("_kafka_partition", "_kafka_offset", "_kafka_key", "text")
        catalog = load_catalog("frazil", uri=self.url)
        rows = catalog.load_table(table).scan(selected_fields=columns).to_arrow()
        return sorted(map(Record, *(rows[name].to_pylist() for name in columns)))

    def status(self, name: str) -> dict:
        return self._get(f"/api/v1/tables/{name}").json()

    def wait_for(self, name: str, **wanted) -> dict:
        """Returns the table's status once it has the wanted values."""

        def reached():
            status = self.status(name)
            return status if wanted.items() <= status.items() else None

        try:
            return wait_until(reached, f"{name} to have {wanted}", seconds=60)
        except TimeoutError as error:
            error.add_note(f"its status is {self.status(name)}")
            raise

    def metrics(self) -> dict[str, float]:
        lines = self._get("/metrics").text.splitlines()
        samples = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {name: float(value) for name, value in samples}

    def alarms(self) -> list[str]:
        """The warnings and errors in the gateway's log."""
        lines = self.log.read_text().splitlines()
        return [line for line in lines if "level=WARN" in line or "level=ERROR" in line]

    def _get(self, path: str) -> requests.Response:
        reply = requests.get(self.url + path, timeout=60)
        assert reply.ok, reply.text
        return reply
