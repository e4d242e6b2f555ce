"""A row with a column of every type, for the tests of PostgreSQL's clients."""

from datetime import UTC, date, datetime
from decimal import Decimal

WALL = datetime(2026, 1, 31, 12, 0, 0, 123456)
MONEY, TEXT, BIG = "-12345678901234567890.12", 'Zoë, "Z"', 2**62 + 1

# Each column's type override, its type in PostgreSQL, its JSON, and its value in Python.
COLUMNS = {
    "yes": ("boolean", "bool", True, True),
    "small": ("int", "int4", -7, -7),
    "big": ("long", "int8", BIG, BIG),
    "single": ("float", "float4", 1.5, 1.5),
    "fraction": ("double", "float8", 0.1, 0.1),
    "money": ("decimal(22,2)", "numeric", MONEY, Decimal(MONEY)),
    "day": ("date", "date", "2026-01-31", date(2026, 1, 31)),
    "wall": ("timestamp", "timestamp", WALL.isoformat(), WALL),
    "instant": ("timestamptz", "timestamptz", f"{WALL.isoformat()}Z", WALL.replace(tzinfo=UTC)),
    "text": ("string", "text", TEXT, TEXT),
    "bytes": ("binary", "bytea", "AP8=", b"\x00\xff"),
    "list": (None, "_text", [TEXT, None, "NULL", ""], [TEXT, None, "NULL", ""]),
    "struct": (None, "json", {"a": [1]}, {"a": [1]}),
    "map": ("map", "json", {"k": 1}, {"k": 1}),
}
