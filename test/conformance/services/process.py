"""A child process that can be stopped, killed and started again."""

import random
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

# Below the ports that the system hands out to connections and to listeners on port 0.
PORTS = range(10_000, 32_768)
_reservations: list[socket.socket] = []


def free_port() -> int:
    """Reserves a TCP port until the suite ends. Other tests see that its UDP twin is taken."""
    for port in random.SystemRandom().sample(PORTS, 100):
        twin = socket.socket(type=socket.SOCK_DGRAM)
        try:
            twin.bind(("127.0.0.1", port))
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            twin.close()
            continue
        _reservations.append(twin)
        return port
    raise OSError("found no free port")


def wait_until(condition: Callable[[], object], what: str, seconds: float = 120):
    """Polls `condition` and returns its first true result."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.1)
    return result


class Process:
    """A server that runs inside a `with` block. Its port and its files outlast a restart."""

    stop_signal = signal.SIGTERM

    def __init__(self, directory: Path, host: str = "127.0.0.1"):
        self.directory, self.host = directory, host
        self.log = directory / "output.log"
        self.port = free_port()
        self._child = None

    def command(self) -> list:
        raise NotImplementedError

    def is_ready(self) -> bool:
        raise NotImplementedError

    def spawn_options(self) -> dict:
        """Further arguments for subprocess.Popen."""
        return {}

    @property
    def pid(self) -> int:
        return self._child.pid

    def start(self):
        with self.log.open("ab") as log:
            self._child = subprocess.Popen(
                self.command(),
                cwd=self.directory,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **self.spawn_options(),
            )
        try:
            wait_until(self._is_up, f"{type(self).__name__} to start, see {self.log}", seconds=240)
        except BaseException:
            self.kill()
            raise

    def stop(self) -> int:
        """Asks the process to end, and returns its exit status."""
        self._child.send_signal(self.stop_signal)
        return self._child.wait(timeout=60)

    def kill(self):
        self._child.kill()
        self._child.wait()

    def restart(self):
        self.stop()
        self.start()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def _is_up(self) -> bool:
        if (status := self._child.poll()) is not None:
            output = self.log.read_text(errors="replace")[-4000:]
            raise RuntimeError(f"{type(self).__name__} exited with status {status}:\n{output}")
        try:
            socket.create_connection((self.host, self.port)).close()
        except OSError:
            return False
        return self.is_ready()
