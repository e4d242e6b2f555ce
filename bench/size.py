"""Many keys, too little memory, and the loss of a node."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from check import check_gateway
from frazil import Frazil
from meter import Figures, cpu_seconds, medians, megabytes, wait_until_idle
from rig import Rig
from services.process import wait_until
from traffic import Workload

RESTART_KEYS = 10_000_000
CAPPED_KEYS = 3_000_000
MEMORY_LIMIT_MIB, CAP_MIB = 128, 256


def _watch_ingest(frazil: Frazil, topic: str, keys: int) -> Figures:
    start, per_key, anonymous = time.monotonic(), [], []
    with ThreadPoolExecutor() as pool:
        loading = pool.submit(frazil.catch_up, topic)
        while not loading.done() or not per_key:
            time.sleep(0.25)
            anonymous.append(megabytes(frazil.pid, "RssAnon"))
            if (status := frazil.status())["index_keys"] > keys / 100:
                per_key.append(status["index_bytes"] / status["index_keys"])
        loading.result()
    return {
        "ingest_s": time.monotonic() - start,
        "records_per_cpu_s": keys / cpu_seconds(frazil.pid),
        "most_bytes_per_key": max(per_key),
        "peak_anonymous_mb": max(anonymous),
    }


def restart(rig: Rig):
    keys = rig.scaled(RESTART_KEYS)
    workload = Workload(keys, keys)
    topic = rig.topic_of(workload)
    with Frazil(rig, {topic: "keyed"}) as frazil:
        figures = _watch_ingest(frazil, topic, keys)
        wait_until_idle(frazil.pid)

        def run() -> Figures:
            frazil.kill()
            start = time.monotonic()
            frazil.start()
            frazil.catch_up(topic)
            served = time.monotonic() - start
            wait_until(lambda: frazil.status()["index_keys"] == keys, "the index", seconds=3600)
            return {"first_load_s": served, "index_s": time.monotonic() - start}

        figures |= medians(run, rig.runs)
        check_gateway(frazil.url, topic, workload, "live")
    yield f"Restart: {keys} keys", figures


@contextmanager
def _capped(frazil: Frazil):
    """Runs the gateway in a control group of its own, which takes root."""
    root = Path("/sys/fs/cgroup")
    unified = (root / "cgroup.controllers").exists()
    group = (root if unified else root / "memory") / f"frazil-bench-{os.getpid()}"
    group.mkdir()
    try:
        (group / ("memory.max" if unified else "memory.limit_in_bytes")).write_text(f"{CAP_MIB}M")
        with frazil:
            (group / "cgroup.procs").write_text(str(frazil.pid))
            yield
    finally:
        group.rmdir()


def memory_cap(rig: Rig):
    workload = Workload(CAPPED_KEYS, CAPPED_KEYS)
    topic = rig.topic_of(workload)
    frazil = Frazil(rig, {topic: "keyed"}, memory_limit=f"{MEMORY_LIMIT_MIB}MiB")
    with _capped(frazil):
        figures, status = _watch_ingest(frazil, topic, CAPPED_KEYS), frazil.status()
        if "in a file" not in str(status.get("warnings")):
            raise AssertionError(f"the index fits: {status}")
        check_gateway(frazil.url, topic, workload, "live")
    yield f"Memory cap: {CAPPED_KEYS} keys", figures | {"index_mb": status["index_bytes"] / 1e6}


def takeover(rig: Rig):
    """The lake is a directory, so a real store adds the download."""
    for keys in (1000, rig.scaled(3_000_000)):
        yield f"Takeover: {keys} keys", _take_over(rig, Workload(keys, keys))


def _take_over(rig: Rig, workload: Workload) -> Figures:
    topic, settings = rig.topic_of(workload), _clustered(rig)
    with Frazil(rig, {topic: "keyed"}, **settings) as first:
        first.catch_up(topic)
        first.act("roll", topic)
        with Frazil(rig, {topic: "keyed"}, **settings) as second:
            wait_until(lambda: second.status()["rows"] > 0, "the second node")
            first.kill()
            start = time.monotonic()
            second.catch_up(topic)
            figures = {"first_load_s": time.monotonic() - start}
            wait_until(lambda: second.status()["index_keys"] == workload.Keys, "the index")
            figures["index_s"] = time.monotonic() - start
            check_gateway(second.url, topic, workload, "live")
    return figures


def _clustered(rig: Rig) -> dict:
    lake = rig.scratch()
    return {"cluster": lake.name, "lake": str(lake)}
