"""Apache Superset, with its own state in SQLite, and its REST API."""

import os
import subprocess
from pathlib import Path

import requests

from services.installed import SUPERSET
from services.process import Process

SETTINGS = """
SECRET_KEY = "a key that is only for the tests, and long enough"
WTF_CSRF_ENABLED = False
TALISMAN_ENABLED = False
RATELIMIT_ENABLED = False
"""


class Superset(Process):
    def __init__(self, directory: Path):
        super().__init__(directory)
        self.url = f"http://127.0.0.1:{self.port}"
        (directory / "settings.py").write_text(SETTINGS)
        admin = ["--username=admin", "--password=admin", "--email=admin@example.com"]
        admin += ["--firstname=A", "--lastname=A"]
        with self.log.open("ab") as log:
            for step in (["db", "upgrade"], ["fab", "create-admin", *admin], ["init"]):
                options = self.spawn_options()
                subprocess.run([SUPERSET, *step], check=True, stdout=log, stderr=log, **options)

    def spawn_options(self):
        own = {
            "SUPERSET_HOME": self.directory,
            "SUPERSET_CONFIG_PATH": self.directory / "settings.py",
            "SCARF_ANALYTICS": "false",
            "PYTHONDONTWRITEBYTECODE": "",  # Otherwise each start may compile Superset again.
        }
        return {"env": os.environ | own}

    def command(self):
        return [SUPERSET, "run", "--host=127.0.0.1", f"--port={self.port}", "--with-threads"]

    def is_ready(self):
        return requests.get(f"{self.url}/health", timeout=60).ok

    def send(self, method: str, path: str, body: dict | None = None) -> requests.Response:
        login = {"username": "admin", "password": "admin", "provider": "db"}
        token = requests.post(f"{self.url}/api/v1/security/login", json=login, timeout=60).json()
        headers = {"Authorization": f"Bearer {token['access_token']}"}
        url = f"{self.url}/api/v1/{path}"
        return requests.request(method, url, json=body, headers=headers, timeout=120)

    def call(self, method: str, path: str, body: dict | None = None) -> dict:
        reply = self.send(method, path, body)
        assert reply.ok, reply.text
        return reply.json()
