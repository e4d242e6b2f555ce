"""Spark Structured Streaming over `log`, with the snippets from the engines page."""

import time
from pathlib import Path

import pytest
from pyspark.errors import StreamingQueryException

from engines.spark import Spark
from orders import Orders
from rows import assert_rows
from services.process import wait_until
from services.secure import SecureGateway

MAX_SNAPSHOTS = 60
TOKEN_SECONDS = 30

both_versions = pytest.mark.parametrize("reader", ["spark-v2", "spark-v3"])
one_version = pytest.mark.parametrize("reader", ["spark-v2"])


class Job:
    """A user's program, which copies the log of a table into a directory."""

    def __init__(self, spark: Spark, orders: Orders, directory: Path):
        self._spark = spark
        self._directory = directory
        self._examples = {"log.orders": orders.table("log"), "/tmp/orders": directory}
        self._variables = {"spark": spark.session}

    def run(self, *comments: str):
        for comment in comments:
            exec(self._spark.snippet(comment, self._examples), self._variables)

    @property
    def stream(self):
        return self._variables["stream"]

    def copied(self, part: str = "changes") -> list[dict]:
        return self._spark.sql(f"SELECT * FROM parquet.`{self._directory / part}`")

    def wait_for(self, rows: int):
        def arrived():
            self.stream.processAllAvailable()
            return len(self.copied()) >= rows

        wait_until(arrived, f"the stream to copy {rows} rows")


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, broker):
    directory = tmp_path_factory.mktemp("gateway")
    config = {"max_snapshots": MAX_SNAPSHOTS}
    with SecureGateway(directory, broker, "--topics", r"stream\..*", config=config) as gateway:
        yield gateway


@pytest.fixture
def orders(new_topic):
    return Orders(new_topic(prefix="stream"))


@pytest.fixture
def job(engine, orders, tmp_path):
    yield Job(engine, orders, tmp_path)
    for stream in engine.session.streams.active:
        stream.stop()


def commit_changes(gateway, orders, commits):
    for _ in range(commits):
        first = len(orders.log) % 50
        orders.upsert(range(first, first + 6), f"change {len(orders.log)}")
        orders.delete([first])
        gateway.load(orders.table("log"))


@both_versions
def test_each_record_arrives_once_across_merges_and_a_restart(gateway, orders, job):
    def merges():
        snapshots = gateway.load(orders.table("log"))["snapshots"]
        return {s["snapshot-id"] for s in snapshots if s["summary"]["operation"] == "replace"}

    commit_changes(gateway, orders, 1)
    job.run("Stream a new table", "Write the stream")
    job.wait_for(len(orders.log))
    commit_changes(gateway, orders, 9)
    wait_until(merges, "a merge")
    commit_changes(gateway, orders, 1)
    job.wait_for(len(orders.log))

    commit_changes(gateway, orders, 3)
    gateway.kill()
    orders.upsert(range(10), "while down")
    job.stream.stop()
    gateway.start()

    earlier = merges()
    commit_changes(gateway, orders, 9)
    wait_until(lambda: merges() - earlier, "a merge of what the stream has yet to read")
    job.run("Stream a new table", "Write the stream")
    job.wait_for(len(orders.log))
    assert_rows(job.copied(), orders.log)


@one_version
def test_a_stream_starts_on_an_old_table(gateway, orders, job):
    commit_changes(gateway, orders, MAX_SNAPSHOTS + 5)
    backlog = list(orders.log)
    job.run("Copy the backlog")
    commit_changes(gateway, orders, 2)
    job.run("Stream an old table", "Write the stream")
    commit_changes(gateway, orders, 2)

    job.wait_for(len(orders.log) - len(backlog))
    assert_rows(job.copied("backlog"), backlog)
    assert_rows(job.copied(), orders.log[len(backlog) :])


@one_version
def test_a_stream_that_falls_behind_fails_and_skips_nothing(gateway, orders, job):
    commit_changes(gateway, orders, 2)
    job.run("Stream a new table", "Write the stream")
    job.wait_for(len(orders.log))
    job.stream.stop()
    seen = list(orders.log)

    commit_changes(gateway, orders, MAX_SNAPSHOTS + 5)
    job.run("Stream a new table", "Write the stream")
    with pytest.raises(StreamingQueryException, match="expired or removed"):
        job.stream.awaitTermination(60)
    assert_rows(job.copied(), seen)


@one_version
class TestWithShortLivedCredentials:
    @pytest.fixture
    def gateway(self, tmp_path_factory, broker, orders):
        directory, flags = tmp_path_factory.mktemp("gateway"), ["--topics", orders.topic.name]
        with SecureGateway(
            directory, broker, *flags, token_lifetime=f"{TOKEN_SECONDS}s"
        ) as gateway:
            yield gateway

    def test_a_stream_outlives_its_token_and_its_keys(self, gateway, orders, job):
        commit_changes(gateway, orders, 1)
        job.run("Stream a new table", "Write the stream")
        job.wait_for(len(orders.log))
        time.sleep(TOKEN_SECONDS + 1)
        commit_changes(gateway, orders, 1)
        job.wait_for(len(orders.log))
        assert_rows(job.copied(), orders.log)
