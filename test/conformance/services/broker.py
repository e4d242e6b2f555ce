"""A one-node Apache Kafka cluster in KRaft mode."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient, NewTopic

from services.installed import KAFKA_JARS
from services.java import QUICK_JVM, write_properties
from services.process import Process, free_port, wait_until
from services.topic import Topic


def kafka_program(main_class: str, *arguments, jvm: Sequence[str] = QUICK_JVM) -> list:
    """The command line of one of Kafka's own programs."""
    options = ["-Xmx512m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", *jvm]
    return ["java", *options, "-cp", f"{KAFKA_JARS}/*", main_class, *arguments]


class Broker(Process):
    jvm = QUICK_JVM

    def __init__(
        self, directory: Path, settings: dict | None = None, listeners: Sequence[str] = ()
    ):
        super().__init__(directory)
        self.address = f"127.0.0.1:{self.port}"
        controller = f"127.0.0.1:{free_port()}"
        listeners = [f"PLAINTEXT://{self.address}", f"CONTROLLER://{controller}", *listeners]
        self.voters = f"1@{controller}"
        self._properties = write_properties(
            directory / "server.properties",
            {
                "node.id": 1,
                "process.roles": "broker,controller",
                "listeners": ",".join(listeners),
                "controller.listener.names": "CONTROLLER",
                "controller.quorum.voters": self.voters,
                "log.dirs": directory / "data",
                "log.cleaner.dedupe.buffer.size": 16 << 20,
                "auto.create.topics.enable": "false",
                "offsets.topic.replication.factor": 1,
                "offsets.topic.num.partitions": 1,
                "transaction.state.log.replication.factor": 1,
                "transaction.state.log.min.isr": 1,
                "transaction.state.log.num.partitions": 1,
                **(settings or {}),
            },
        )
        format_storage = kafka_program(
            "kafka.tools.StorageTool",
            *("format", "--cluster-id", "ZnJhemlsLXRlc3Qta2Fma2", "--config", self._properties),
            "--ignore-formatted",  # The directory may be that of an earlier broker.
        )
        subprocess.run(format_storage, check=True, stdout=subprocess.DEVNULL)

    def command(self):
        return kafka_program("kafka.Kafka", self._properties, jvm=self.jvm)

    def is_ready(self):
        try:
            return bool(self.admin().list_topics(timeout=2).brokers)
        except KafkaException:
            return False

    def admin(self) -> AdminClient:
        return AdminClient({"bootstrap.servers": self.address, "log_level": 0})

    def create_topic(self, name: str, *, compacted: bool, partitions: int = 3) -> Topic:
        admin = self.admin()
        config = {"cleanup.policy": "compact" if compacted else "delete"}
        admin.create_topics([NewTopic(name, partitions, config=config)])[name].result()
        wait_until(lambda: admin.list_topics(name).topics[name].partitions, f"topic {name}")
        return Topic(self.address, name)
