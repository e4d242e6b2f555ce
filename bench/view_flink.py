"""Flink SQL keeps a query's result up to date while its events arrive."""

import shutil
import subprocess
from contextlib import closing
from pathlib import Path

from confluent_kafka import Consumer, KafkaException, TopicPartition

from check import view_live_rows
from events import COLUMNS, Topics, end_offsets
from flink import Flink, with_options
from meter import FamilyMeter, Figures, compiler_cpu_seconds, wait_until_idle
from rig import PARTITIONS, Rig
from services.process import wait_until
from sink import PEER_JVM
from view_queries import Query

CHECKPOINT_SECONDS = 10
_TYPES = {"VARCHAR": "STRING", "TIMESTAMP": "TIMESTAMP(3)", "HUGEINT": "BIGINT"}
_SETTINGS = {
    "parallelism.default": 1,
    "pipeline.object-reuse": "true",
    "restart-strategy.type": "none",
    "rest.bind-address": "127.0.0.1",
    "table.exec.sink.upsert-materialize": "NONE",
    "table.exec.mini-batch.enabled": "true",
    "table.exec.mini-batch.allow-latency": "1s",
    "table.exec.mini-batch.size": 50_000,
}


class ViewJobs(Flink):
    """A job writes an Iceberg table. With `discards` it writes nothing, not even checkpoints."""

    # A JVM fills the heap that it is given, so this one is small.
    # The last flag keeps idle compiler threads, so that their CPU time can be told apart.
    jvm = ("-Xmx1g", *PEER_JVM, "-XX:-UseDynamicNumberOfCompilerThreads")

    def __init__(self, rig: Rig, *, discards: bool):
        super().__init__(rig)
        self._discards = discards

    def keep_up(self, query: Query, topics: Topics, events: int, rate: int) -> Figures:
        """Sends the prelude, and then measures so many events. The job ends after the last."""
        lake, end = self._rig.scratch(), topics.stream.prelude + events
        group = lake.name
        topics.send(topics.stream.prelude)
        script = [f"SET {name}={value}" for name, value in _SETTINGS.items()]
        script += [self._source(topics, table, group, end) for table in query.tables]
        script += self._sink(query, lake)
        self.start([*script, f"INSERT INTO outcome {query.flink_sql}"])
        self._await_prelude(topics, group)
        # The garbage of the warm-up is not this job's cost.
        subprocess.run(["jcmd", str(self.pid), "GC.run"], check=True, stdout=subprocess.DEVNULL)
        wait_until_idle(self.pid)

        compiling = compiler_cpu_seconds(self.pid)
        with FamilyMeter(self.pid) as meter:
            topics.send(events, "--rate", rate)
            self.wait()
            figures = meter.read()
        figures["jit_cpu_s"] = compiler_cpu_seconds(self.pid) - compiling
        figures["cpu_s"] -= figures["jit_cpu_s"]
        if not self._discards:
            view_live_rows(topics.database(), lake / "views" / "outcome", query.key)
            query.check(topics.database(), "live")
        shutil.rmtree(lake)
        return figures

    def _await_prelude(self, topics: Topics, group: str):
        """Returns once the job has fetched all that was sent."""
        names = topics.names.values()
        partitions = [TopicPartition(name, p) for name in names for p in range(PARTITIONS)]
        settings = {"bootstrap.servers": self._rig.broker.address, "group.id": group}
        with closing(Consumer(settings | {"enable.auto.commit": False})) as consumer:

            def has_fetched() -> bool:
                self.raise_if_failed()
                try:
                    committed = consumer.committed(partitions, 120)
                except KafkaException:  # A new broker's group coordinator is not ready yet.
                    return False
                return sum(part.offset for part in committed) == topics.records(topics.sent)

            wait_until(has_fetched, f"Flink to start, see {self._log}", seconds=600)

    def _source(self, topics: Topics, table: str, group: str, end: int) -> str:
        ends = enumerate(end_offsets(topics.stream, end)[table])
        options = {
            "connector": "kafka",
            "topic": topics.names[table],
            "properties.bootstrap.servers": self._rig.broker.address,
            "properties.group.id": group,
            "properties.enable.auto.commit": "true",
            "properties.auto.commit.interval.ms": 1000,
            "properties.max.poll.records": 5000,
            # Fewer and larger fetches take less CPU time.
            "properties.fetch.min.bytes": 1 << 20,
            "properties.fetch.max.wait.ms": 100,
            "scan.startup.mode": "earliest-offset",
            "scan.bounded.mode": "specific-offsets",
            "scan.bounded.specific-offsets": ";".join(f"partition:{p},offset:{o}" for p, o in ends),
        }
        if topics.stream.is_debezium:
            options["format"], last = "debezium-json", "PRIMARY KEY (id) NOT ENFORCED"
        else:
            options |= {"format": "json", "json.timestamp-format.standard": "ISO-8601"}
            last = "WATERMARK FOR date_time AS date_time - INTERVAL '4' SECOND"
        return f"CREATE TABLE {table} ({_declare(COLUMNS[table])}, {last}) {with_options(options)}"

    def _sink(self, query: Query, lake: Path) -> list[str]:
        key = f", PRIMARY KEY ({', '.join(query.key)}) NOT ENFORCED" if query.key else ""
        create = f"CREATE TABLE outcome ({_declare(query.columns())}{key})"
        if self._discards:
            return [f"{create} {with_options({'connector': 'blackhole'})}"]
        options = {
            "connector": "iceberg",
            "catalog-name": "lake",
            "catalog-type": "hadoop",
            "catalog-database": "views",
            "warehouse": f"file://{lake}",
            "write.upsert.enabled": str(bool(query.key)).lower(),
            "write.parquet.compression-codec": "snappy",  # As Frazil's files are.
        }
        return [
            f"SET execution.checkpointing.interval={CHECKPOINT_SECONDS}s",
            f"SET execution.checkpointing.dir=file://{lake}/checkpoints",
            f"{create} {with_options(options)}",
        ]


def _declare(columns: dict[str, str]) -> str:
    return ", ".join(f"`{name}` {_TYPES.get(type_, type_)}" for name, type_ in columns.items())
