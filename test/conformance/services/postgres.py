"""A PostgreSQL server with logical decoding on."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import psycopg
from psycopg.rows import dict_row

from services.process import Process


class Postgres(Process):
    """Under root the server runs as `postgres`, who must be able to reach its directory."""

    stop_signal = signal.SIGQUIT

    def __init__(self, directory: Path):
        super().__init__(directory)
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        if owner := self.spawn_options().get("user"):
            shutil.chown(directory, owner)
        if (directory / "data").exists():
            return  # It is that of an earlier server.
        initdb = [_program("initdb"), "-A", "trust", "-U", "postgres", "-E", "UTF8", "--no-locale"]
        subprocess.run(
            [*initdb, "--no-sync", "data"],
            cwd=directory,
            check=True,
            stdout=subprocess.DEVNULL,
            **self.spawn_options(),
        )

    def spawn_options(self):
        return {"user": "postgres"} if os.geteuid() == 0 else {}

    def command(self):
        return [
            *(_program("postgres"), "-D", "data", f"--port={self.port}"),
            *("--listen_addresses=127.0.0.1", "--unix_socket_directories="),
            *("--wal_level=logical", "--fsync=off", "--timezone=UTC"),
        ]

    def is_ready(self):
        return subprocess.run([_program("pg_isready"), "-q", "-d", self.url]).returncode == 0

    def __exit__(self, *_):
        self.stop()  # A killed server leaves its workers and its shared memory behind.

    def execute(self, statements: str):
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(statements)

    def rows(self, query: str) -> list[dict]:
        with psycopg.connect(self.url, row_factory=dict_row) as connection:
            return connection.execute(query).fetchall()

    def pgbench(self, *arguments: str):
        subprocess.run([_program("pgbench"), *arguments, self.url], check=True)


def _program(name: str) -> Path:
    """Debian keeps the server's programs off the PATH."""
    if debian := sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}")):
        return debian[-1]
    if found := shutil.which(name):
        return Path(found)
    raise FileNotFoundError(f"{name} is missing: install the PostgreSQL server")
