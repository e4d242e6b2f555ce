"""With kafka_rack, records come from the replica in that rack, and loads stay fresh."""

import os
import re
import signal
from pathlib import Path

from confluent_kafka.admin import NewTopic

from services.broker import Broker
from services.gateway import Gateway
from services.process import free_port, wait_until
from services.topic import Topic

SELECTOR = "org.apache.kafka.common.replica.RackAwareReplicaSelector"


class SecondBroker(Broker):
    """Joins the cluster of another broker, which stays its only controller."""

    def __init__(self, directory: Path, first: Broker, settings: dict):
        port = free_port()
        joining = {
            "node.id": 2,
            "process.roles": "broker",
            "listeners": f"PLAINTEXT://127.0.0.1:{port}",
            "controller.quorum.voters": first.voters,
        }
        super().__init__(directory, joining | settings)
        self.port, self.address = port, f"127.0.0.1:{port}"


def bytes_written(broker: Broker) -> int:
    """Counts what the broker has sent, among all else that it has written."""
    return int(re.search(r"wchar: (\d+)", Path(f"/proc/{broker.pid}/io").read_text())[1])


def test_a_rack_is_read_from_its_replica_and_from_the_leader_if_that_fails(tmp_path_factory):
    def rack(name: str) -> dict:
        return {"broker.rack": name, "replica.selector.class": SELECTOR}

    directory = tmp_path_factory.mktemp
    with (
        Broker(directory("leader"), rack("far")) as leader,
        SecondBroker(directory("follower"), leader, rack("near")) as follower,
    ):
        admin = leader.admin()
        wait_until(lambda: len(admin.list_topics(timeout=10).brokers) == 2, "both brokers")
        admin.create_topics([NewTopic("t", 1, replica_assignment=[[1, 2]])])["t"].result()
        topic = Topic(leader.address, "t")
        topic.write((None, {"text": "x" * 10_000}) for _ in range(1000))
        before = bytes_written(leader), bytes_written(follower)

        with Gateway(directory("gateway"), leader, "--kafka-rack", "near") as gateway:

            def assert_fresh():
                metadata = gateway.load("live.t")
                assert metadata["properties"].get("frazil.stale") != "true"
                summary = gateway.snapshot("live.t")["summary"]
                assert int(summary["total-records"]) == topic.next_offsets[0]

            assert_fresh()
            assert bytes_written(leader) - before[0] < 2_000_000
            assert bytes_written(follower) - before[1] > 10_000_000

            for _ in range(10):
                topic.write([(None, {"text": "new"})])
                assert_fresh()

            # The write is acknowledged once the cluster has dropped the frozen replica.
            os.kill(follower.pid, signal.SIGSTOP)
            topic.write([(None, {"text": "the leader alone has this"})])
            assert_fresh()
