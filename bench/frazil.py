"""Frazil with its default settings, except for max_wait."""

import shutil
import time

import requests

from check import check_gateway
from meter import Figures, cpu_seconds, disk_megabytes, megabytes, wait_until_idle
from rig import Rig
from services.gateway import Gateway
from traffic import Workload


class Frazil(Gateway):
    def __init__(self, rig: Rig, modes: dict[str, str], **settings):
        """Serves the topics that match the patterns in `modes`, each `keyed` or `append`."""
        topics = "|".join(modes).replace("*", ".*")
        flags = ["--topics", topics, "--schema-registry", rig.registry.url]
        tables = {pattern: {"mode": mode} for pattern, mode in modes.items()}
        config = {"max_wait": "1h", "tables": tables, **settings}
        super().__init__(rig.scratch(), rig.broker, *flags, config=config)

    def __exit__(self, *_):
        super().__exit__()
        shutil.rmtree(self.directory)

    def is_ready(self):
        return requests.get(f"{self.url}/readyz", timeout=600).ok  # It opens every table first.

    def table_url(self, topic: str) -> str:
        return f"{self.url}/v1/namespaces/live/tables/{topic}"

    def catch_up(self, topic: str):
        requests.get(self.table_url(topic), timeout=3600).raise_for_status()

    def statuses(self) -> list[dict]:
        return requests.get(f"{self.url}/api/v1/tables", timeout=60).json()["tables"]

    def status(self) -> dict:
        return self.statuses()[0]


def ingest(rig: Rig, workload: Workload, mode: str, **settings) -> Figures:
    """The wall time ends with the first loadTable answer, and the CPU time once compaction ends."""
    topic, start = rig.topic_of(workload), time.monotonic()
    with Frazil(rig, {topic: mode}, tables={topic: {"mode": mode, **settings}}) as frazil:
        frazil.catch_up(topic)
        figures = {"wall_s": time.monotonic() - start}
        wait_until_idle(frazil.pid)
        figures |= {"cpu_s": cpu_seconds(frazil.pid), "peak_mb": megabytes(frazil.pid)}
        figures["disk_mb"] = disk_megabytes(frazil.data)
        check_gateway(frazil.url, topic, workload, "live" if mode == "keyed" else "upserts")
    return figures
