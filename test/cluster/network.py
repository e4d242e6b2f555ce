"""A bridge, and gateways on it that each have a network namespace of their own."""

import subprocess
from pathlib import Path

from services.broker import Broker
from services.gateway import Gateway
from services.process import wait_until

TESTS, KAFKA, LAKE = "10.7.0.1", "10.7.0.2", "10.7.0.3"
KAFKA_ADDRESS = f"{KAFKA}:9092"


def ip(command: str, within: list | None = None):
    subprocess.run([*(within or []), "ip", *command.split()], check=True)


def make_bridge():
    links = subprocess.check_output(["ip", "-brief", "link", "show", "up"], text=True)
    assert not links, "run this in a new network namespace, as `make cluster` does"
    ip("link set lo up")
    ip("link add bridge0 address 02:00:00:00:00:01 up type bridge")
    for address in (TESTS, KAFKA, LAKE):
        ip(f"address add {address}/24 dev bridge0")


class Node(Gateway):
    def __init__(self, directory: Path, number: int, broker: Broker, config: dict):
        directory.mkdir()
        super().__init__(directory, broker, config=config, host=f"10.7.0.{10 + number}")
        self.address = f"{self.host}:{self.port}"
        # This process keeps the namespace through the gateway's restarts.
        self._keeper = subprocess.Popen(["unshare", "--net", "sleep", "infinity"])
        namespace, own = Path(f"/proc/{self._keeper.pid}/ns/net"), Path("/proc/self/ns/net")
        wait_until(lambda: namespace.readlink() != own.readlink(), "a namespace")
        self._within = ["nsenter", f"--net={namespace}"]
        ip(f"link add node{number} up master bridge0 type veth peer eth0 netns {self._keeper.pid}")
        ip(f"address add {self.host}/24 dev eth0", self._within)
        ip("link set eth0 up", self._within)

    def kafka_flags(self, broker):
        return ["--brokers", KAFKA_ADDRESS]

    def command(self):
        return [*self._within, *super().command()]

    def cut(self, address: str):
        """Sends its packets for the address to nobody, so that they are lost without a word."""
        ip(f"neighbour replace {address} lladdr 02:00:00:00:00:99 dev eth0", self._within)

    def reconnect(self, address: str):
        ip(f"neighbour delete {address} dev eth0", self._within)

    def __exit__(self, *_):
        super().__exit__()
        self._keeper.kill()
        self._keeper.wait()
