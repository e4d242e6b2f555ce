"""Two programs that each do only a part of the job."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from check import check_parquet
from meter import Figures
from rig import Rig
from traffic import Workload, digest

# Batch by batch, to reuse memory. It prints its CPU time, less that of its imports.
_CONVERT = """
import sys, time, pyarrow, pyarrow.json, pyarrow.parquet
pyarrow.set_cpu_count(1)
start = time.process_time()
options = pyarrow.json.ReadOptions(use_threads=False, block_size=16 << 20)
batches = pyarrow.json.open_json(sys.argv[1], read_options=options)
with pyarrow.parquet.ParquetWriter(sys.argv[2], batches.schema, compression="zstd") as out:
    for batch in batches:
        out.write_batch(batch)
print(time.process_time() - start)
"""


def _run(command: list) -> tuple[Figures, bytes]:
    """Leaves out the peak memory, which would count this process's own."""
    start, child = time.monotonic(), subprocess.Popen(command, stdout=subprocess.PIPE)
    output = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"{command[0]} failed")
    return {"cpu_s": usage.ru_utime + usage.ru_stime, "wall_s": time.monotonic() - start}, output


def consume(rig: Rig, workload: Workload) -> Figures:
    figures, output = _run(workload.command("consume", *rig.to(rig.topic_of(workload))))
    if json.loads(output)["values"] != digest(workload, "upserts")[0]:
        raise AssertionError(f"the consumer saw {output}")
    return figures


def dump(rig: Rig, workload: Workload) -> Path:
    path = rig.scratch() / "values.json"
    with path.open("wb") as lines:
        subprocess.run(workload.command("dump", "--select", "upserts"), stdout=lines, check=True)
    return path


def convert(lines: Path, workload: Workload) -> Figures:
    parquet = lines.with_suffix(".parquet")
    figures, output = _run([sys.executable, "-c", _CONVERT, lines, parquet])
    check_parquet(parquet, workload)
    return figures | {"cpu_s": float(output), "disk_mb": parquet.stat().st_size / 1e6}
