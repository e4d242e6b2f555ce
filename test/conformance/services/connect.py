"""A standalone Kafka Connect worker that has Debezium's connectors."""

from pathlib import Path

import requests

from services.broker import Broker, kafka_program
from services.installed import DEBEZIUM_JARS
from services.java import write_properties
from services.process import Process

JSON_CONVERTER = "org.apache.kafka.connect.json.JsonConverter"


class Connect(Process):
    def __init__(self, directory: Path, broker: Broker):
        super().__init__(directory)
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
                "key.converter": JSON_CONVERTER,
                "value.converter": JSON_CONVERTER,
                "offset.storage.file.filename": directory / "offsets",
                "offset.flush.interval.ms": 500,
                "producer.compression.type": "lz4",
                "producer.batch.size": 256 << 10,
            },
        )

    def command(self):
        return kafka_program("org.apache.kafka.connect.cli.ConnectStandalone", self._properties)

    def is_ready(self):
        return requests.get(f"{self._url}/health", timeout=60).ok

    def _create(self, name: str, config: dict):
        """Starts a connector whose topics begin with its name, and have three partitions."""
        topics = {
            "topic.prefix": name,
            "topic.creation.default.partitions": 3,
            "topic.creation.default.replication.factor": 1,
        }
        self._call("PUT", f"{name}/config", json=topics | config)
        self._connectors.append(name)

    def _status(self, name: str) -> dict:
        return self._call("GET", f"{name}/status").json()

    def _offset(self, name: str) -> dict:
        """Connect stores an offset only when Kafka has acknowledged all that precedes it."""
        offsets = self._call("GET", f"{name}/offsets").json()["offsets"]
        return offsets[0]["offset"] if offsets else {}

    def _call(self, method: str, path: str, **options) -> requests.Response:
        reply = requests.request(method, f"{self._url}/connectors/{path}", timeout=120, **options)
        assert reply.ok, reply.text
        return reply
