"""A MariaDB server that writes a binary log of rows."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from services.process import Process

_ALWAYS = ["--no-defaults", "--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0"]


class MariaDB(Process):
    USER = PASSWORD = "capture"

    def __init__(self, directory: Path):
        super().__init__(directory)
        self._options = [*_ALWAYS, f"--datadir={directory / 'data'}"]
        if os.geteuid() == 0:
            self._options.append("--user=root")
        subprocess.run(
            [_program("mariadb-install-db"), *self._options, "--skip-test-db", "--force"],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        account = f"'{self.USER}'@'127.0.0.1'"
        (directory / "init.sql").write_text(
            f"CREATE USER IF NOT EXISTS {account} IDENTIFIED BY '{self.PASSWORD}';\n"
            f"GRANT ALL ON *.* TO {account};\n"
        )

    def command(self):
        return [
            *(_program("mariadbd"), *self._options, f"--init-file={self.directory / 'init.sql'}"),
            *(f"--port={self.port}", "--bind-address=127.0.0.1", "--skip-name-resolve"),
            *("--socket=socket", "--log-bin=binlog", "--binlog-format=ROW", "--server-id=1"),
            *("--character-set-server=utf8mb4", "--default-time-zone=+00:00"),
        ]

    def is_ready(self):
        return self._client("SELECT 1").returncode == 0

    def execute(self, statements: str) -> list[str]:
        """Returns the lines of their results."""
        result = self._client(statements)
        assert result.returncode == 0, result.stderr
        return result.stdout.splitlines()

    def rows(self, table: str, *columns: str) -> list[dict]:
        """Returns the rows with the types that JSON has."""
        members = ", ".join(f"'{column}', {column}" for column in columns)
        lines = self.execute(f"SELECT JSON_OBJECT({members}) FROM {table}")
        return [json.loads(line) for line in lines]

    def binlog_position(self) -> int:
        """The log stays within its first file."""
        [status] = self.execute("SHOW MASTER STATUS")
        return int(status.split("\t")[1])

    def _client(self, statements: str) -> subprocess.CompletedProcess:
        command = [
            *(_program("mariadb"), "--no-defaults", "--host=127.0.0.1", f"--port={self.port}"),
            *(f"--user={self.USER}", f"--password={self.PASSWORD}"),
            *("--batch", "--raw", "--skip-column-names", "--default-character-set=utf8mb4"),
        ]
        return subprocess.run(command, input=statements, capture_output=True, text=True)


def _program(name: str) -> str:
    if found := shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin"):
        return found
    raise FileNotFoundError(f"{name} is missing: install the MariaDB server and client")
