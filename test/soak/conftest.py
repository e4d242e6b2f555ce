"""One broker serves the whole run, and each test starts a gateway of its own."""

import os
import random
import shutil
from functools import partial
from pathlib import Path

import pytest

from frazil import Frazil
from services.broker import Broker
from services.installed import FRAZIL
from services.topic import table_name

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


def pytest_addoption(parser):
    option = parser.getgroup("soak").addoption
    option("--faults", type=int, default=1_000_000, help="faults in the two simulations together")
    option("--kills", type=int, default=100, help="times that the gateway is killed")
    option("--broker-kills", type=int, default=5, help="times that the broker is killed")
    option("--minutes", type=float, default=20, help="how long a table has to level off")
    option("--rate", type=int, default=1500, help="records a second, over all topics")
    option("--binary", type=Path, default=FRAZIL, help="the frazil to test")
    option("--seed", type=int, default=random.randrange(10**6), help="for records and pauses")


def pytest_report_header(config):
    return f"seed: {config.option.seed}"


@pytest.fixture(scope="session")
def options(pytestconfig):
    return pytestconfig.option


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    settings = {"log.cleaner.backoff.ms": 500, "log.retention.check.interval.ms": 500}
    settings["log.initial.task.delay.ms"] = 0
    with Broker(tmp_path_factory.mktemp("broker"), settings) as broker:
        yield broker


@pytest.fixture(scope="session")
def binary(tmp_path_factory, options):
    """A copy, so that a build during the run does not change what is tested."""
    return shutil.copy(options.binary, tmp_path_factory.mktemp("bin") / "frazil")


@pytest.fixture
def serve(tmp_path, broker, binary):
    """Makes a gateway for some topics, with settings as keyword arguments."""
    return partial(Frazil, binary, tmp_path, broker)


@pytest.fixture
def name(request) -> str:
    """A topic name of the test's own."""
    return table_name(request.node.name.removeprefix("test_")).strip("_")
