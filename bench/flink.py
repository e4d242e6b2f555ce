"""Flink SQL from upsert-kafka to Iceberg's upsert sink, which writes equality deletes."""

import shutil
import subprocess
from pathlib import Path

from check import check_peer
from meter import Figures, Meter, disk_megabytes
from rig import Rig
from services.installed import FLINK_JARS
from sink import PEER_JVM
from traffic import Workload

_TYPES = {"long": "BIGINT", "double": "DOUBLE", "boolean": "BOOLEAN", "string": "STRING"}


class Flink:
    """One JVM, with a local cluster for each job."""

    jvm = ("-Xmx2g", *PEER_JVM)

    def __init__(self, rig: Rig):
        self._rig, self._log = rig, rig.scratch() / "output.log"

    def __enter__(self):
        program = Path(__file__).with_name("FlinkSQL.java")
        command = ["java", *self.jvm, "-cp", f"{FLINK_JARS}/*", program]
        with self._log.open("w") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            self._child = subprocess.Popen(command, text=True, **pipes)
        return self

    def __exit__(self, *_):
        self._child.kill()
        self._child.wait()

    @property
    def pid(self) -> int:
        return self._child.pid

    def start(self, script: list[str]):
        print(";".join(script), file=self._child.stdin, flush=True)

    def wait(self):
        """Returns once the script has ended."""
        if "done\n" not in iter(self._child.stdout.readline, ""):
            self._child.wait()
            self.raise_if_failed()

    def raise_if_failed(self):
        if self._child.poll() is not None:
            raise RuntimeError(f"Flink failed:\n{self._log.read_text()[-4000:]}")

    def follow(self, topic: str, workload: Workload, commit_seconds: float, *, ends=False) -> Path:
        """Starts a job, and returns the directory of its table."""
        lake = self._rig.scratch()
        columns = ", ".join(f"`{c['name']}` {_TYPES[c['type']]}" for c in workload.columns())
        shape = f"({columns}, PRIMARY KEY (id) NOT ENFORCED)"
        source = {
            "connector": "upsert-kafka",
            "topic": topic,
            "properties.bootstrap.servers": self._rig.broker.address,
            "properties.max.poll.records": 5000,
            "key.format": "json",
            "value.format": "json",
            "scan.bounded.mode": "latest-offset" if ends else "unbounded",
        }
        catalog = {"type": "iceberg", "catalog-type": "hadoop", "warehouse": f"file://{lake}"}
        upserts = with_options({"write.upsert.enabled": "true"})
        script = [
            "SET parallelism.default=1",
            "SET pipeline.object-reuse=true",
            "SET restart-strategy.type=none",
            "SET rest.bind-address=127.0.0.1",
            "SET table.exec.sink.upsert-materialize=NONE",
            f"SET execution.checkpointing.interval={int(commit_seconds * 1000)}ms",
            f"SET execution.checkpointing.dir=file://{lake}/checkpoints",
            f"CREATE TABLE changes {shape} {with_options(source)}",
            f"CREATE CATALOG lake {with_options(catalog)}",
            "CREATE DATABASE lake.shop",
            f"CREATE TABLE lake.shop.orders {shape} {upserts}",
            "INSERT INTO lake.shop.orders SELECT * FROM changes",
        ]
        self.start(script)
        return lake / "shop" / "orders"

    def ingest(self, workload: Workload) -> Figures:
        topic, meter = self._rig.topic_of(workload), Meter(self.pid)
        table = self.follow(topic, workload, commit_seconds=60, ends=True)
        self.wait()
        figures = meter.read() | {"disk_mb": disk_megabytes(table)}
        check_peer(table, workload, "live")
        shutil.rmtree(table.parents[1])
        return figures


def with_options(options: dict) -> str:
    return "WITH (" + ", ".join(f"'{name}' = '{value}'" for name, value in options.items()) + ")"
