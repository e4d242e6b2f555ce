"""Debezium's PostgreSQL connector on a standalone Kafka Connect worker."""

from pathlib import Path

import requests

from services.broker import Broker, kafka_program
from services.installed import DEBEZIUM_JARS
from services.java import write_properties
from services.postgres import Postgres
from services.process import Process, wait_until

_JSON = "org.apache.kafka.connect.json.JsonConverter"


class Debezium(Process):
    """Captures one database through any number of connectors, each named by its topic prefix."""

    def __init__(self, directory: Path, broker: Broker, source: Postgres):
        super().__init__(directory)
        self._source = source
        self._connectors = []
        self._url = f"http://127.0.0.1:{self.port}"
        plugins = directory / "plugins"
        plugins.mkdir()
        (plugins / "debezium").symlink_to(DEBEZIUM_JARS)
        self._properties = write_properties(
            directory / "worker.properties",
            {
                "bootstrap.servers": broker.address,
                "listeners": self._url,
                "plugin.path": plugins,
                "plugin.discovery": "service_load",
                "key.converter": _JSON,
                "value.converter": _JSON,
                "offset.storage.file.filename": directory / "offsets",
                "offset.flush.interval.ms": 500,
                "producer.compression.type": "lz4",
                "producer.batch.size": 256 << 10,
            },
        )
        # Debezium's position advances only with a captured change. See `catch_up`.
        source.execute("CREATE TABLE marks (id serial PRIMARY KEY)")
        source.execute("CREATE PUBLICATION dbz_publication FOR ALL TABLES")

    def command(self):
        return kafka_program("org.apache.kafka.connect.cli.ConnectStandalone", self._properties)

    def is_ready(self):
        return requests.get(f"{self._url}/health", timeout=60).ok

    def capture(self, prefix: str, *, schemas: bool):
        config = {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "plugin.name": "pgoutput",
            "database.hostname": "127.0.0.1",
            "database.port": self._source.port,
            "database.user": "postgres",
            "database.dbname": "postgres",
            "slot.name": prefix,
            "skipped.operations": "none",  # The default drops truncates.
            "topic.prefix": prefix,
            "topic.creation.default.partitions": 3,
            "topic.creation.default.replication.factor": 1,
            "key.converter": _JSON,
            "key.converter.schemas.enable": schemas,
            "value.converter": _JSON,
            "value.converter.schemas.enable": schemas,
            # The default turns a null into its column's default before Kafka sees it.
            "value.converter.replace.null.with.default": False,
        }
        self._call("PUT", f"{prefix}/config", json=config)
        self._connectors.append(prefix)
        self._await_streaming(prefix)

    def _await_streaming(self, name: str):
        active = f"SELECT FROM pg_replication_slots WHERE slot_name = '{name}' AND active"
        wait_until(lambda: self._source.rows(active), f"{name} to stream, see {self.log}", 240)

    def catch_up(self):
        """Returns once Kafka has every change that the database has committed so far."""
        [now] = self._source.rows("SELECT pg_current_wal_insert_lsn() - '0/0' AS lsn")
        self._source.execute("INSERT INTO marks DEFAULT VALUES")
        wait_until(
            lambda: all(self._position(name) >= now["lsn"] for name in self._connectors),
            f"Debezium to catch up, see {self.log}",
        )

    def stop_connectors(self):
        for name in self._connectors:
            self._call("PUT", f"{name}/stop")
        active = "SELECT FROM pg_replication_slots WHERE active"
        wait_until(lambda: not self._source.rows(active), "the connectors to stop")
        for name in self._connectors:
            wait_until(lambda n=name: not self._status(n)["tasks"], f"the task of {name} to end")

    def resume_connectors(self):
        for name in self._connectors:
            self._call("PUT", f"{name}/resume")
            self._await_streaming(name)

    def _status(self, name: str) -> dict:
        return self._call("GET", f"{name}/status").json()

    def _position(self, name: str) -> int:
        """Connect stores a position only when Kafka has acknowledged all that precedes it."""
        offsets = self._call("GET", f"{name}/offsets").json()["offsets"]
        return offsets[0]["offset"]["lsn"] if offsets else 0

    def _call(self, method: str, path: str, **options) -> requests.Response:
        reply = requests.request(method, f"{self._url}/connectors/{path}", timeout=120, **options)
        assert reply.ok, reply.text
        return reply
