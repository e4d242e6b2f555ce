"""Debezium's connectors for PostgreSQL and MariaDB."""

from pathlib import Path

from services.broker import Broker
from services.connect import JSON_CONVERTER, Connect
from services.mariadb import MariaDB
from services.postgres import Postgres
from services.process import wait_until


def exact_options(*, schemas: bool) -> dict:
    """The options that docs/debezium.md asks for."""
    return {
        "skipped.operations": "none",  # The default drops truncates.
        "key.converter": JSON_CONVERTER,
        "key.converter.schemas.enable": schemas,
        "value.converter": JSON_CONVERTER,
        "value.converter.schemas.enable": schemas,
        # The default turns a null into its column's default before Kafka sees it.
        "value.converter.replace.null.with.default": False,
    }


class Debezium(Connect):
    """Captures a PostgreSQL database through connectors, each named by its topic prefix."""

    def __init__(self, directory: Path, broker: Broker, source: Postgres):
        super().__init__(directory, broker)
        self._source = source
        # Debezium's position advances only with a captured change. See `catch_up`.
        source.execute("CREATE TABLE marks (id serial PRIMARY KEY)")
        source.execute("CREATE PUBLICATION dbz_publication FOR ALL TABLES")

    def capture(self, prefix: str, *, schemas: bool):
        self.capture_with(prefix, exact_options(schemas=schemas))

    def capture_with(self, prefix: str, options: dict):
        config = {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "plugin.name": "pgoutput",
            "database.hostname": "127.0.0.1",
            "database.port": self._source.port,
            "database.user": "postgres",
            "database.dbname": "postgres",
            "slot.name": prefix,
        }
        self._create(prefix, config | options)
        self._await_streaming(prefix)

    def _await_streaming(self, name: str):
        active = f"SELECT FROM pg_replication_slots WHERE slot_name = '{name}' AND active"
        wait_until(lambda: self._source.rows(active), f"{name} to stream, see {self.log}", 240)

    def catch_up(self):
        """Returns once Kafka has every change that the database has committed so far."""
        [now] = self._source.rows("SELECT pg_current_wal_insert_lsn() - '0/0' AS lsn")
        self._source.execute("INSERT INTO marks DEFAULT VALUES")
        wait_until(
            lambda: all(
                self._offset(name).get("lsn", 0) >= now["lsn"] for name in self._connectors
            ),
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


class MariaDBDebezium(Connect):
    """Captures a MariaDB server through connectors, each named by its topic prefix."""

    def __init__(self, directory: Path, broker: Broker, source: MariaDB):
        super().__init__(directory, broker)
        self._source, self._broker = source, broker
        source.execute("CREATE DATABASE marks; CREATE TABLE marks.marks (id serial PRIMARY KEY)")

    def capture_with(self, prefix: str, options: dict):
        config = {
            "connector.class": "io.debezium.connector.mariadb.MariaDbConnector",
            "database.hostname": "127.0.0.1",
            "database.port": self._source.port,
            "database.user": MariaDB.USER,
            "database.password": MariaDB.PASSWORD,
            "database.server.id": 100 + len(self._connectors),
            "schema.history.internal.kafka.bootstrap.servers": self._broker.address,
            "schema.history.internal.kafka.topic": f"history.{prefix}",
        }
        self._create(prefix, config | options)

    def catch_up(self):
        """Returns once every snapshot is over, and Kafka has every change committed so far."""
        now = self._source.binlog_position()

        def has_passed(name: str) -> bool:
            failed = [task for task in self._status(name)["tasks"] if task["state"] == "FAILED"]
            assert not failed, failed[0]["trace"]
            offset = self._offset(name)
            return offset.get("pos", 0) > now and "snapshot" not in offset

        def all_have_passed() -> bool:
            # A position advances only with a change, and one before the snapshot does not count.
            self._source.execute("INSERT INTO marks.marks VALUES ()")
            return all(has_passed(name) for name in self._connectors)

        wait_until(all_have_passed, f"Debezium to catch up, see {self.log}", 240)
