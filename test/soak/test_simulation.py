"""The store's simulation, for far longer than `make test` runs it."""

import subprocess

from services.installed import REPOSITORY


def test_store_equals_its_model_after_every_fault(options):
    command = ["go", "test", "./internal/table", "-v", "-timeout=2h", "-run=^TestSimulation$"]
    command += [f"-faults={options.faults}", f"-seed={options.seed}"]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    (summary,) = (line for line in done.stdout.splitlines() if " faults, and " in line)
    print("\n" + summary.strip())
