"""Three gateways, with Apache Kafka and MinIO, through each fault in turn."""

import os
import signal
import time
from contextlib import ExitStack

import pytest
import requests
from pyiceberg.catalog import load_catalog

from load import Load
from network import KAFKA, KAFKA_ADDRESS, LAKE, Node, make_bridge
from services.broker import Broker
from services.lake import S3Server
from services.process import wait_until

TABLES = 6


@pytest.fixture
def cluster(tmp_path, tmp_path_factory):
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    make_bridge()
    protocols = "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,NODES:PLAINTEXT"
    settings, listeners = (
        {"listener.security.protocol.map": protocols},
        [f"NODES://{KAFKA_ADDRESS}"],
    )
    with ExitStack() as running:
        broker = running.enter_context(Broker(tmp_path_factory.mktemp("k"), settings, listeners))
        lake = running.enter_context(S3Server(tmp_path_factory.mktemp("s3"), LAKE))
        topics = [broker.create_topic(f"t{n}", compacted=False) for n in range(TABLES)]
        config = {"cluster": "test", "lake": lake.lake("frazil"), "insecure": True}
        config |= {"roll_every": "5s", "tables": {"*": {"mode": "keyed"}}}
        nodes = [Node(tmp_path / str(n), n, broker, config) for n in range(3)]
        yield topics, [running.enter_context(node) for node in nodes]


def overview(node: Node) -> dict:
    return requests.get(f"{node.url}/api/v1/tables", timeout=60).json()


def settle(node: Node, count: int):
    def is_even():
        seen = overview(node)
        shares = [len(n["tables"]) for n in seen["nodes"] if "error" not in n]
        return shares == [TABLES // count] * count and all(
            table["state"] == "live" for table in seen["tables"]
        )

    wait_until(is_even, f"{count} nodes to share the tables")


def test_faults(cluster):
    topics, nodes = cluster
    a, b, c = nodes
    settle(a, 3)
    load = Load(topics, [node.url for node in nodes])

    def served_by(*some: Node):
        """Waits until each has given a fresh answer for every table, to a request from now on."""
        since, wanted = time.monotonic(), [(n.url, t.table) for n in some for t in topics]

        def is_served():
            load.check()
            return all(load.fresh_at.get(pair, 0) > since for pair in wanted)

        wait_until(is_served, "fresh answers")
        return time.monotonic() - since

    try:
        served_by(a, b, c)
        a.kill()
        print(f"\nEvery table was served {served_by(b, c):.1f} s after kill -9.")
        a.start()
        settle(b, 3)

        os.kill(b.pid, signal.SIGSTOP)
        print(f"After SIGSTOP, {served_by(a, c):.1f} s.")
        time.sleep(30)
        os.kill(b.pid, signal.SIGCONT)
        served_by(a, b, c)
        settle(b, 3)

        c.cut(KAFKA)
        settle(a, 2)
        served_by(a, b, c)  # The node that is cut off passes requests on.
        c.reconnect(KAFKA)
        settle(a, 3)

        a.cut(LAKE)
        served_by(a, b, c)
        b.kill()  # Of its tables, one goes to a node that cannot restore it.
        time.sleep(25)
        a.reconnect(LAKE)
        served_by(a, c)
        b.start()
        settle(a, 3)

        for node in nodes:
            assert node.stop() == 0
            others = [other for other in nodes if other is not node]
            print(f"After a planned stop, {served_by(*others):.1f} s.")
            node.start()
            settle(node, 3)
    finally:
        load.stop()
    print(f"{TABLES * load.records} records, and answers: {dict(load.answers)}")

    for topic, node in zip(topics, nodes * 2, strict=True):
        catalog = load_catalog("frazil", uri=node.url)
        rows = catalog.load_table(f"live.{topic.table}").scan().to_arrow().to_pylist()
        model = {key: row["n"] for key, row in load.model[topic.table].items() if row}
        assert sorted((row["_kafka_key"], row["n"]) for row in rows) == sorted(model.items())
        assert catalog.load_table(f"log.{topic.table}").scan().count() == load.records
