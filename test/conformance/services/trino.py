"""A one-node Trino cluster with only the Iceberg connector."""

from pathlib import Path

import requests

from services.installed import TRINO
from services.java import QUICK_JVM, write_properties
from services.process import Process

_HOME = TRINO / "opt" / "trino-server"


class TrinoServer(Process):
    def __init__(self, directory: Path):
        super().__init__(directory)
        self._url = f"http://127.0.0.1:{self.port}"
        (directory / "plugin").mkdir()
        (directory / "plugin" / "iceberg").symlink_to(_HOME / "plugin" / "iceberg")
        self._properties = write_properties(
            directory / "config.properties",
            {
                "node.environment": "test",
                "node.bind-ip": "127.0.0.1",
                "node.internal-address": "127.0.0.1",
                "http-server.http.port": self.port,
                "discovery.uri": self._url,
                "catalog.management": "dynamic",
                "catalog.store": "memory",
            },
        )

    def command(self):
        return [
            *(TRINO / "bin" / "java", "-Xmx1g", *QUICK_JVM, "-Djdk.attach.allowAttachSelf=true"),
            *(f"-Dconfig={self._properties}", "-cp", f"{_HOME}/lib/*"),
            "io.trino.server.TrinoServer",
        ]

    def is_ready(self):
        reply = requests.get(f"{self._url}/v1/info", timeout=60)
        return reply.ok and not reply.json()["starting"]
