"""Work that goes on beside a test."""

import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event


class Background:
    """Calls `step` at a steady pace during a `with` block, whose end raises what `step` raised."""

    def __init__(self, period: float):
        self.period = period
        self.stopping = Event()

    def step(self):
        raise NotImplementedError

    def check(self):
        """Raises now if the work has failed."""
        if self._work.done():
            self._work.result()

    def __enter__(self):
        self._pool = ThreadPoolExecutor(1)
        self._work = self._pool.submit(self._run)
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self._pool.shutdown()
        self._work.result()

    def _run(self):
        due = time.monotonic()
        while not self.stopping.wait(due - time.monotonic()):
            self.step()
            # A short delay is made up for, and an outage is not.
            due = max(due + self.period, time.monotonic() - 1)
