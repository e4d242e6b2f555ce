"""Many keys, too little memory, and the loss of a node."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import requests

from check import check_gateway
from frazil import Frazil
from meter import Figures, cpu_seconds, medians, megabytes, wait_until_idle
from rig import Rig
from services.process import wait_until
from traffic import Workload

RESTART_KEYS = 10_000_000
CAPPED_KEYS = 100_000_000
# What the limit leaves of the cap is for the program, and for cached pages of files.
MEMORY_LIMIT_MIB, CAP_MIB = 512, 1024
# The most that an idle table keeps of its key index in memory.
IDLE_INDEX_BYTES = 4 << 20


def _watch_ingest(frazil: Frazil, topic: str, records: int) -> Figures:
    start, anonymous = time.monotonic(), []
    with ThreadPoolExecutor() as pool:
        loading = pool.submit(frazil.catch_up, topic)
        while not loading.done() or not anonymous:
            time.sleep(0.1)
            anonymous.append(megabytes(frazil.pid, "RssAnon"))
        loading.result()
    seconds = time.monotonic() - start
    return {
        "ingest_s": seconds,
        "records_per_s": records / seconds,
        "records_per_cpu_s": records / cpu_seconds(frazil.pid),
        "peak_anonymous_mb": max(anonymous),
    }


def _stored_bytes_per_key(frazil: Frazil) -> float:
    """Waits until the idle table has its keys in files. The few that stay in memory count too."""

    def stored() -> int:
        with suppress(FileNotFoundError):  # a merge has removed one
            return sum(path.stat().st_size for path in frazil.data.rglob("*.keys"))
        return 0

    def is_stored() -> bool:
        return frazil.status()["index_bytes"] - stored() < IDLE_INDEX_BYTES

    wait_until(is_stored, "the key index to be stored", seconds=300)
    wait_until_idle(frazil.pid)
    status = frazil.status()
    return status["index_bytes"] / status["index_keys"]


def _look_up(frazil: Frazil, topic: str, key: int):
    """Returns as soon as a lookup finds the key, however often the gateway must be asked."""
    url, deadline = f"{frazil.url}/api/v1/tables/{topic}/lookup?id={key}", time.monotonic() + 3600
    while time.monotonic() < deadline:
        with suppress(requests.ConnectionError):
            if (answer := requests.get(url, timeout=60)).ok:
                if answer.json()["rows"][0]["id"] != key:
                    raise AssertionError(f"key {key} has {answer.text}")
                return
        time.sleep(0.005)
    raise TimeoutError("no lookup was answered")


def _restart(frazil: Frazil, topic: str, key: int) -> Figures:
    """The time from the start of the process, after kill -9, until a lookup is answered."""
    frazil.kill()
    with ThreadPoolExecutor() as pool:
        start = time.monotonic()
        starting = pool.submit(frazil.start)
        _look_up(frazil, topic, key)
        seconds = time.monotonic() - start
        starting.result()
    return {"first_lookup_s": seconds, "start_cpu_s": cpu_seconds(frazil.pid)}


def restart(rig: Rig):
    keys = rig.scaled(RESTART_KEYS)
    workload = Workload(keys, keys)
    topic = rig.topic_of(workload)
    with Frazil(rig, {topic: "keyed"}) as frazil:
        figures = _watch_ingest(frazil, topic, keys)
        at_once = _restart(frazil, topic, 0)  # the last keys are in no file yet
        figures |= {f"after_backfill_{name}": figure for name, figure in at_once.items()}
        figures["disk_bytes_per_key"] = _stored_bytes_per_key(frazil)
        figures |= medians(lambda: _restart(frazil, topic, keys // 2), rig.runs)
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
    """New keys need only the bloom filters. Updates of random keys then read the files too."""
    keys = rig.scaled(CAPPED_KEYS)
    inserts = Workload(keys, keys, Columns=2)
    updates = inserts.extended(keys // 100)
    topic = rig.new_topic()
    inserts.ask("produce", *rig.to(topic))
    frazil = Frazil(rig, {topic: "keyed"}, memory_limit=f"{MEMORY_LIMIT_MIB}MiB")
    with _capped(frazil):
        figures = _watch_ingest(frazil, topic, keys)
        figures["disk_bytes_per_key"] = _stored_bytes_per_key(frazil)
        start = time.monotonic()
        updates.ask("produce", *rig.to(topic), "--from", keys)
        frazil.catch_up(topic)
        figures["updates_per_s"] = (updates.Records - keys) / (time.monotonic() - start)
        check_gateway(frazil.url, topic, updates, "live")
    yield f"Memory cap: {keys} keys in {CAP_MIB} MiB", figures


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
