"""What a user installs, run outside the checkout, and as much of deploy/ as runs without Docker."""

import os
import re
import subprocess
import tarfile

import pytest
import requests
import yaml

from services.demo import Demo
from services.gateway import Gateway
from services.installed import REPOSITORY

DEPLOY = REPOSITORY / "deploy"


def from_archive(directory):
    subprocess.run(["make", "dist", f"DIST={directory}"], cwd=REPOSITORY, check=True)
    subprocess.run(["sha256sum", "--check", "SHA256SUMS"], cwd=directory, check=True)
    with tarfile.open(next(directory.glob("*.tar.gz"))) as archive:
        archive.extractall(directory, filter="data")
    return next(directory.glob("*/frazil"))


def from_clone(directory):
    subprocess.run(["git", "clone", "--quiet", REPOSITORY, directory / "clone"], check=True)
    env = os.environ | {"GOBIN": str(directory)}
    subprocess.run(["go", "install", "./cmd/frazil"], cwd=directory / "clone", env=env, check=True)
    return directory / "frazil"


@pytest.mark.parametrize("install", [from_archive, from_clone])
def test_the_demo_runs_and_the_readme_reads_it(tmp_path, install):
    binary, readme = install(tmp_path), (REPOSITORY / "README.md").read_text()
    with Demo(tmp_path, binary) as demo:
        code = re.search(r"```python\n(.*?)```", readme, re.S)[1]
        exec(code.replace("http://127.0.0.1:8181", demo.url), names := {})
        assert names["orders"].num_rows > 100
        query = [binary, "sql", "select count(*) > 100 ok from orders", "--csv", "--url", demo.url]
        assert subprocess.check_output(query, text=True) == "ok\ntrue\n"


def test_a_build_without_cgo_lacks_only_sql(tmp_path):
    binary, env = tmp_path / "frazil", os.environ | {"CGO_ENABLED": "0"}
    subprocess.run(
        ["go", "build", "-o", binary, "./cmd/frazil"], cwd=REPOSITORY, env=env, check=True
    )
    with Demo(tmp_path, binary) as demo:

        def run(*words):
            return subprocess.run(
                [binary, *words, "--url", demo.url], capture_output=True, text=True
            )

        assert '"change":"insert"' in run("tail", "orders", "--snapshot", "--no-follow").stdout
        assert "CGO_ENABLED=0" in run("sql", "select 1").stderr


def test_the_kubernetes_settings_start_and_the_alerts_name_real_metrics(
    tmp_path, broker, new_topic, monkeypatch
):
    manifest = next(yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text()))
    for name in ("ADMIN_SECRET", "PROMETHEUS_SECRET"):
        monkeypatch.setenv(name, "secret")
    topic = new_topic()
    topic.write([("k", "{")])
    flags = ["--lake", tmp_path / "lake", "--topics", topic.name, "--on-error", "pause"]
    config = yaml.safe_load(manifest["data"]["frazil.yaml"])
    with Gateway(tmp_path, broker, *flags, config=config) as gateway:
        requests.get(
            f"{gateway.url}/v1/namespaces/live/tables/{topic.table}", auth=("admin", "secret")
        )
        metrics = requests.get(f"{gateway.url}/metrics", auth=("prometheus", "secret")).text
    named = set(re.findall(r"frazil_\w+", (DEPLOY / "alerts.yaml").read_text()))
    assert len(named) > 5
    assert named <= set(re.findall(r"^frazil_\w+", metrics, re.M))
