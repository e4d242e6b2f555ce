"""What a process costs, as Linux counts it."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from statistics import median

Figures = dict[str, float]


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def family_cpu_seconds(pid: int) -> float:
    """The CPU time of a process and of its children, including those that have ended."""
    ticks = 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):  # It has ended meanwhile.
            fields = stat.read_text().rpartition(")")[2].split()
            if str(pid) in (stat.parent.name, fields[1]):
                ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def megabytes(pid: int, field: str = "VmHWM") -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


def wait_until_idle(pid: int):
    before = None
    while before is None or cpu_seconds(pid) - before > 0.03:
        before = cpu_seconds(pid)
        time.sleep(0.6)


def disk_megabytes(directory: Path) -> float:
    return sum(path.stat().st_size for path in directory.rglob("*.parquet")) / 1e6


class Meter:
    """Measures a running process from now on."""

    def __init__(self, pid: int):
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # Resets the peak.
        self._pid, self._cpu, self._start = pid, cpu_seconds(pid), time.monotonic()

    def read(self) -> Figures:
        return {
            "cpu_s": cpu_seconds(self._pid) - self._cpu,
            "wall_s": time.monotonic() - self._start,
            "peak_mb": megabytes(self._pid),
        }


def show(name: str, figures: Figures):
    cells = (f"{key}={value:.{2 * (value < 100)}f}" for key, value in figures.items())
    print(f"{name:32}", *cells, flush=True)


def medians(run: Callable[[], Figures], times: int) -> Figures:
    runs = [run() for _ in range(times)]
    return {name: median(figures[name] for figures in runs) for name in runs[0]}
