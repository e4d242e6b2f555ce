"""Under endless updates to the same keys, nothing that the gateway uses keeps growing."""

import time
from contextlib import suppress
from pathlib import Path
from random import Random
from statistics import median, quantiles

from background import Background
from frazil import Frazil
from records import assert_same, consume, latest
from services.process import wait_until
from writers import Writer, updates, with_passing_keys

TOPIC = "steady"
KEYS = 20_000
SAMPLES = 120

# How many times its early value a figure may be at the end. The second quarter of the run is
# compared with the last, so whatever grows in step with the records reaches 2.3.
SIZE_TOLERANCE = 1.25
TIME_TOLERANCE = 1.5


class Loader(Background):
    """Loads the table five times a second, and times that."""

    def __init__(self, frazil: Frazil):
        super().__init__(period=0.2)
        self._frazil = frazil
        self.seconds: list[float] = []

    def step(self):
        start = time.monotonic()
        load = self._frazil.look(f"live.{TOPIC}")
        self.seconds.append(time.monotonic() - start)
        assert not load.stale


def file_sizes(directory: Path) -> list[int]:
    sizes = []
    for path in directory.rglob("*"):
        with suppress(FileNotFoundError):  # Maintenance removed it meanwhile.
            sizes.append(path.stat().st_size)
    return sizes


def measure(frazil: Frazil) -> dict[str, float]:
    metrics, status, files = frazil.metrics(), frazil.status(TOPIC), file_sizes(frazil.data)
    return {
        "resident MB": metrics["process_resident_memory_bytes"] / 1e6,
        "heap goal MB": metrics["go_memstats_next_gc_bytes"] / 1e6,
        "goroutines": metrics["go_goroutines"],
        "open files": metrics["process_open_fds"],
        "disk MB": sum(files) / 1e6,
        "files on disk": len(files),
        "live data files": status["files"],
        "index keys": status["index_keys"],
        "deleted keys": status["deleted"],
        "log rows": status["log_rows"],
    }


def watch(frazil: Frazil, writer: Writer, loader: Loader, seconds: float) -> tuple[dict, dict]:
    """Returns the median sizes, and the times, of a quarter of the run."""
    start, loads_before = time.monotonic(), len(loader.seconds)
    cpu_before = frazil.metrics()["process_cpu_seconds_total"]
    samples = []
    for number in range(1, SAMPLES // 4 + 1):
        time.sleep(max(start + seconds * number / (SAMPLES // 4) - time.monotonic(), 0))
        writer.check()
        loader.check()
        frazil.rows(f"live.{TOPIC}")  # A scan makes the gateway render and cache files.
        samples.append(measure(frazil))
    loads = loader.seconds[loads_before:]
    cpu = frazil.metrics()["process_cpu_seconds_total"] - cpu_before
    sizes = {name: median(sample[name] for sample in samples) for name in samples[0]}
    # Other work on the machine adds to most loads' time, and hardly to these two figures.
    times = {
        "CPU ms per load": 1000 * cpu / len(loads),
        "load ms, fastest tenth": 1000 * quantiles(loads, n=10)[0],
    }
    print(f"\n{len(loads)} loads, median {1000 * median(loads):.1f} ms", end="")
    return sizes, times


def test_memory_disk_files_and_load_time_level_off(broker, serve, options):
    seconds, random = 60 * options.minutes, Random(options.seed)
    broker.create_topic(TOPIC, compacted=True)
    changes = with_passing_keys(random, updates(random, KEYS))
    # All three are reached within the first quarter. A scan has to end within the history.
    history = max(seconds / 40, 10)
    limits = {
        "history": f"{history}s",
        "log_retention": f"{2 * history}s",
        "memory_limit": "128MiB",
    }

    with serve(TOPIC, **limits) as frazil:
        with Writer(broker.address, TOPIC, changes, options.rate) as writer:
            wait_until(lambda: writer.records, "the first records")
            with Loader(frazil) as loader:
                quarters = [watch(frazil, writer, loader, seconds / 4) for _ in range(4)]

        print(f"\n{writer.records} records. By quarter, and the last over the second:")
        sizes, times = zip(*quarters, strict=True)
        grown = report(sizes, SIZE_TOLERANCE) + report(times, TIME_TOLERANCE)
        assert_same(frazil.rows(f"live.{TOPIC}"), latest(consume(broker.address, TOPIC)))
        print(frazil.must("verify", TOPIC))
        assert not frazil.alarms()
        assert not grown


def report(quarters: tuple[dict, ...], tolerance: float) -> list[str]:
    """Prints each figure, and returns the names of those that grew too much."""
    ratios = {name: late / quarters[1][name] for name, late in quarters[3].items()}
    for name, ratio in ratios.items():
        figures = "".join(f"{quarter[name]:11.1f}" for quarter in quarters)
        print(f"{name:24}{figures}{ratio:8.2f} (at most {tolerance})")
    return [name for name, ratio in ratios.items() if ratio > tolerance]
