"""Workloads and their topics. bench/workload defines the records, and bin/traffic sends them."""

import json
import subprocess
from dataclasses import asdict, dataclass, replace
from functools import cache

from services.installed import REPOSITORY


@dataclass(frozen=True)
class Workload:
    Records: int
    Keys: int
    Deletes: float = 0
    Format: str = "json"
    Columns: int = 12
    Seed: int = 1
    KeepsNote: bool = False
    Grouped: bool = False

    @classmethod
    def standard(cls, records: int, **settings):
        """Five records for each key, of which a tenth delete."""
        return cls(records, records // 5, Deletes=0.125, **settings)

    def extended(self, records: int):
        return replace(self, Records=self.Records + records)

    def command(self, *arguments) -> list[str]:
        flags = ["--workload", json.dumps(asdict(self))]
        return [REPOSITORY / "bin" / "traffic", *map(str, arguments), *flags]

    def ask(self, *arguments) -> dict:
        return json.loads(subprocess.check_output(self.command(*arguments)))

    def columns(self) -> list[dict]:
        return self.ask("schema")["columns"]


@cache
def digest(workload: Workload, select: str) -> tuple[int, int]:
    """The rows and the checksum of the records `live`, or of all `upserts`."""
    answer = workload.ask("digest", "--select", select)
    return answer["rows"], answer["checksum"]
