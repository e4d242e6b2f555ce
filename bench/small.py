"""Small queries from pgbench, beside PostgreSQL and chDB. docs/performance.md has the method.

As a program of its own, it can run a part of them, and keep the loaded rows for the next run.
"""

import argparse
import json
import math
import os
import random
import signal
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from meter import show
from rig import Rig
from small_systems import ChDB, Frazil, PostgreSQL, Query, Served
from traffic import Workload

ROWS = 10_000_000
# By each query's name: the query, and about how many rows it finds.
QUERIES = {
    "key": ("SELECT id, customer_id, status, total, city, email FROM orders WHERE id = :value", 1),
    "indexed": ("SELECT id, status, total, city FROM orders WHERE customer_id = :value", 10),
    "sum": ("SELECT count(*) AS n, sum(total) AS amount FROM orders WHERE shop_id = :value", 1000),
}
SYSTEMS = {"postgres": PostgreSQL, "chdb": ChDB, "frazil": Frazil}
MODES = ("simple", "prepared")
# `fresh` is Frazil's default, `stale` allows 250 ms, and `changing` is `stale` under writes.
CASES = ("stale", "fresh", "changing")
STALENESS = "-c max_staleness=250ms"
NO_RESULT_CACHE = "-c result_cache=off"
CHECKED_VALUES = 20


@dataclass
class Choice:
    """Which of the figures to take."""

    systems: tuple[str, ...] = tuple(SYSTEMS)
    queries: tuple[str, ...] = tuple(QUERIES)
    modes: tuple[str, ...] = MODES
    cases: tuple[str, ...] = CASES
    seconds: int = 10
    holds: bool = False


class Comparison:
    """The systems run one after another, so that each has the machine to itself."""

    def __init__(self, directory: Path, rows: int, choice: Choice):
        self._directory, self._choice = directory / f"{rows}-rows", choice
        self._workload = Workload(rows, rows, Columns=13, Grouped=True)
        self._queries = {
            name: Query(QUERIES[name][0], max(rows // QUERIES[name][1], 1))
            for name in choice.queries
        }
        # PostgreSQL's rates, by query, mode and whether rows were changing.
        self._peer_rates = {}

    def run(self):
        for name in (name for name in SYSTEMS if name in self._choice.systems):
            if name == "chdb" and "sum" not in self._queries:
                continue
            with SYSTEMS[name](self._directory / name, self._workload).running() as system:
                yield from self._of_chdb(system) if name == "chdb" else self._of_served(system)
                if self._choice.holds and name != "chdb":
                    print(
                        f"Process {system.pid} serves {system.url} until an interrupt.", flush=True
                    )
                    with suppress(KeyboardInterrupt):
                        signal.pause()

    def _check(self, name: str, rows_of):
        """Compares some answers with those of the first system that gave them in this directory."""
        query, path = self._queries[name], self._directory / f"{name}.json"
        values = random.Random(1).choices(range(query.values), k=CHECKED_VALUES)
        answers = [sorted(map(list, rows_of(query.of(value)))) for value in values]
        assert any(answers), f"{name} finds no rows"
        if not path.exists():
            path.write_text(json.dumps(answers))
        for value, got, wanted in zip(values, answers, json.loads(path.read_text()), strict=True):
            assert _is_same(got, wanted), f"{query.of(value)} gave {got}, and {path} has {wanted}"

    def _of_chdb(self, chdb: ChDB):
        for layout, _, _ in ChDB.LAYOUTS:
            self._check("sum", lambda sql, layout=layout: chdb.rows(sql, layout))
            chdb.measure(self._queries["sum"], 2, layout)  # It fills the caches.
            yield (
                f"chDB: sum, {layout}",
                chdb.measure(self._queries["sum"], self._choice.seconds, layout),
            )

    def _of_served(self, system: Served):
        is_ours = isinstance(system, Frazil)
        for name, query in self._queries.items():
            settings = f"{STALENESS} {NO_RESULT_CACHE}" if is_ours else ""
            system.warm(query, settings)
            self._check(name, lambda sql, settings=settings: system.rows(sql, settings))
        for case in (case for case in CASES if case in self._choice.cases):
            if is_ours:
                yield from self._of_frazil(system, case)
            elif case != "fresh" or "stale" not in self._choice.cases:
                yield from self._of_postgres(system, case == "changing")

    def _of_postgres(self, postgres: PostgreSQL, changing: bool):
        for name in self._queries:
            for mode in self._choice.modes:
                figures = self._measure(postgres, name, mode, changing, "")
                self._peer_rates[name, mode, changing] = figures["per_s"]
                yield f"PostgreSQL: {name}, {mode}{', changing' * changing}", figures

    def _of_frazil(self, frazil: Frazil, case: str):
        staleness, changing = "" if case == "fresh" else STALENESS, case == "changing"
        for name, query in self._queries.items():
            frazil.prewarm()
            variants = {"": staleness}
            if name == "sum":  # Only it has so few values that they come again.
                variants = {", no result cache": f"{staleness} {NO_RESULT_CACHE}"} | variants
            for variant, settings in variants.items():
                if name == "sum" and not variant and not changing:
                    frazil.ask_for_each_value(query, settings)
                for mode in self._choice.modes:
                    figures = self._measure(frazil, name, mode, changing, settings)
                    if peer := self._peer_rates.get((name, mode, changing)):
                        figures["of_postgres"] = figures["per_s"] / peer
                    yield f"Frazil: {name}, {mode}, {case}{variant}", figures

    def _measure(self, system: Served, name: str, mode: str, changing: bool, settings: str):
        arguments = (self._queries[name], self._choice.seconds, mode, settings)
        if not changing:
            return system.measure(*arguments)
        with system.changing(self._choice.seconds) as writes:
            figures = system.measure(*arguments)
        return figures | writes


def _is_same(got, wanted) -> bool:
    """A sum of doubles depends on the order of its terms."""
    if isinstance(wanted, list):
        return len(got) == len(wanted) and all(map(_is_same, got, wanted))
    return math.isclose(got, wanted, rel_tol=1e-12) if isinstance(wanted, float) else got == wanted


def temporary_directory() -> tempfile.TemporaryDirectory:
    directory = tempfile.TemporaryDirectory(prefix="frazil-bench-")
    Path(directory.name).chmod(0o755)  # Under root, PostgreSQL runs as another user.
    return directory


def section(rig: Rig):
    """It has a broker of its own, whose files can be kept."""
    choice = Choice(seconds=max(rig.scaled(Choice.seconds), 2))
    with temporary_directory() as directory:
        yield from Comparison(Path(directory), rig.scaled(ROWS), choice).run()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="times the rows")
    parser.add_argument("--seconds", type=int, default=Choice.seconds, help="for each figure")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the loaded rows")
    parser.add_argument("--hold", action="store_true", help="leave each server up, until Ctrl-C")
    lists = {"systems": SYSTEMS, "queries": QUERIES, "modes": MODES, "cases": CASES}
    for name, known in lists.items():
        parser.add_argument(f"--{name}", nargs="*", choices=known, default=list(known))
    options = parser.parse_args()
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers end too.
    chosen = {name: tuple(getattr(options, name)) for name in lists}
    choice = Choice(**chosen, seconds=options.seconds, holds=options.hold)
    with temporary_directory() as temporary:
        directory = (options.keep or Path(temporary)).resolve()
        for name, figures in Comparison(directory, int(ROWS * options.scale), choice).run():
            show(name, figures)


if __name__ == "__main__":
    main()
