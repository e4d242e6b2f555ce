"""`frazil demo`, whose broker takes records from the tests too."""

import os
import re
from pathlib import Path

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

from services.installed import FRAZIL
from services.process import Process


class Demo(Process):
    def __init__(self, directory: Path, binary: Path = FRAZIL):
        super().__init__(directory)
        self.url = f"http://127.0.0.1:{self.port}"
        self._binary = binary

    def command(self):
        return [self._binary, "demo", "--listen", f"127.0.0.1:{self.port}"]

    def spawn_options(self):
        return {"env": os.environ | {"TMPDIR": str(self.directory)}}

    def is_ready(self):
        return "  order " in self.log.read_text()

    @property
    def address(self) -> str:
        """The broker's, under the name that a Gateway asks a broker for."""
        return re.search(r"Broker +(\S+)", self.log.read_text())[1]

    def create_topic(self, topic: str, policy: str = "compact"):
        admin = AdminClient({"bootstrap.servers": self.address})
        admin.create_topics([NewTopic(topic, 1, 1, config={"cleanup.policy": policy})])[
            topic
        ].result()

    def produce(self, topic: str, *records: tuple):
        """Each record is a key and a value."""
        producer = Producer({"bootstrap.servers": self.address})
        for key, value in records:
            producer.produce(topic, value, key)
        assert producer.flush(60) == 0
