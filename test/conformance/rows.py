"""Comparing what an engine returned with what was written."""


def assert_rows(actual: list[dict], expected: list[dict]):
    """The same rows in any order, in the columns that `expected` names, its key first."""
    columns = list(dict.fromkeys(name for row in expected for name in row))
    assert len(actual) == len(expected)
    assert _sorted(actual, columns) == _sorted(expected, columns)


def _sorted(rows: list[dict], columns: list[str]) -> list[dict]:
    chosen = [{name: row[name] for name in columns} for row in rows]
    return sorted(chosen, key=lambda row: [str(value) for value in row.values()])
