"""The broker and the directory that a whole run shares."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from services.broker import Broker
from services.registry import Registry
from traffic import Workload

PARTITIONS = 4


class TunedBroker(Broker):
    jvm = ("-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-Xms512m")  # As Kafka's own script runs it.


@dataclass
class Rig:
    directory: Path
    broker: Broker
    registry: Registry
    scale: float
    runs: int
    # The queries that the sections on views take. Without any, they take all.
    queries: tuple[str, ...] = ()
    _filled: dict[tuple[Workload, str], str] = field(default_factory=dict)
    _topics: int = 0

    def scaled(self, count: int) -> int:
        return int(count * self.scale)

    def scratch(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.directory))

    def new_topic(self, partitions: int = PARTITIONS) -> str:
        """Kafka does not compact it, so that everyone reads every record."""
        self._topics += 1
        name = f"orders{self._topics}"
        return self.broker.create_topic(name, compacted=False, partitions=partitions).name

    def to(self, topic: str) -> list[str]:
        return ["--brokers", self.broker.address, "--topics", topic]

    def topic_of(self, workload: Workload, select: str = "all") -> str:
        """Returns a topic that holds the workload. Those who share it must not write to it."""
        if (workload, select) not in self._filled:
            if workload.Format == "avro":
                schemas = workload.ask("schema")
                self.registry.schemas = [{"schema": schemas[part]} for part in ("key", "value")]
            topic = self._filled[workload, select] = self.new_topic()
            workload.ask("produce", *self.to(topic), "--select", select)
        return self._filled[workload, select]
