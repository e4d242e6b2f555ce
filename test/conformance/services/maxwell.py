"""Maxwell, which sends the changes of a whole MariaDB server to one topic."""

from pathlib import Path

from services.broker import Broker
from services.installed import MAXWELL_JARS, MAXWELL_JAVA
from services.java import QUICK_JVM
from services.mariadb import MariaDB
from services.process import Process, wait_until


class Maxwell(Process):
    """It reads from where the binary log ends as it starts, and takes no snapshot."""

    def __init__(self, directory: Path, broker: Broker, source: MariaDB, topic: str):
        super().__init__(directory)
        self._source = source
        # Its own tables are in "utf8", and it does not know the name that this has by default.
        source.execute("SET GLOBAL old_mode = ''")
        self._options = {
            "host": "127.0.0.1",
            "port": source.port,
            "user": MariaDB.USER,
            "password": MariaDB.PASSWORD,
            "producer": "kafka",
            "kafka.bootstrap.servers": broker.address,
            "kafka_topic": topic,
            "metrics_type": "http",
            "http_bind_address": "127.0.0.1",
            "http_port": self.port,
        }

    def command(self):
        options = [f"--{name}={value}" for name, value in self._options.items()]
        main = "com.zendesk.maxwell.Maxwell"
        return [MAXWELL_JAVA, "-Xmx256m", *QUICK_JVM, "-cp", f"{MAXWELL_JARS}/*", main, *options]

    def is_ready(self):
        return any("Binlog Dump" in line for line in self._source.execute("SHOW PROCESSLIST"))

    def catch_up(self):
        """Maxwell stores a position only when Kafka has acknowledged all that precedes it."""
        now = self._source.binlog_position()
        wait_until(
            lambda: self._source.execute(
                f"SELECT 1 FROM maxwell.positions WHERE binlog_position >= {now}"
            ),
            f"Maxwell to catch up, see {self.log}",
        )
