"""The simulations, for far longer than `make test` runs them."""

import re
import subprocess

import pytest

from services.installed import REPOSITORY


# A fault in the table's simulation takes longer: every retained snapshot is audited after it.
@pytest.mark.parametrize(("package", "percent"), [("runner", 90), ("table", 10)])
def test_equals_its_model_through_every_fault(options, package, percent):
    faults = options.faults * percent // 100
    command = ["go", "test", f"./internal/{package}", "-v", "-timeout=3h", "-run=^TestSimulation$"]
    command += [f"-faults={faults}", f"-seed={options.seed}"]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-100_000:] + done.stderr
    summary = re.search(r"(\d+) faults, and .*", done.stdout)
    assert int(summary[1]) >= faults
    print("\n" + summary[0])
