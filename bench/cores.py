"""Benchmarks that are written in Go, since each compares two ways within one process."""

import re
import subprocess

from rig import Rig
from services.installed import REPOSITORY


def _benchmark(rig: Rig, package: str, name: str):
    """Yields the name and the figures of each part of a Go benchmark. It does not scale."""
    command = ["go", "test", f"./internal/{package}", "-run", "^$", "-bench", f"^Benchmark{name}$"]
    command += ["-benchtime", f"{rig.runs}x"]
    output = subprocess.check_output(command, cwd=REPOSITORY, text=True)
    lines = re.findall(rf"^Benchmark{name}/?(\S*?)(?:-\d+)?\s+\d+\s+\S+ ns/op(.*)$", output, re.M)
    if not lines:
        raise RuntimeError(f"Benchmark{name} gave no figures: {output}")
    for part, figures in lines:
        yield part, {unit: float(value) for value, unit in re.findall(r"(\S+) (\S+)", figures)}


def two_cores(rig: Rig):
    for _, figures in _benchmark(rig, "feed/kafkafeed", "Cores"):
        yield "One table on two cores", figures


def sparse(rig: Rig):
    for _, figures in _benchmark(rig, "gateway", "SparseFields"):
        yield "1,900 field names", figures


def parquet(rig: Rig):
    for part, figures in _benchmark(rig, "table/chunk", "AgainstLibrary"):
        yield f"Parquet: {part}", figures
    for _, figures in _benchmark(rig, "table/chunk/parquet", "Longs"):
        yield "Parquet: compress longs", figures


SECTIONS = {"cores": two_cores, "sparse": sparse, "parquet": parquet}
