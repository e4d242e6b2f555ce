"""The rows and the queries on which the postgres dialect is compared with PostgreSQL."""

import json
import math
import random
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import psycopg

QUERIES = Path(__file__).parent / "testdata" / "dialect"
# These make a query of an expression.
BEFORE, AFTER = "select id, ", " as v from things"
MARKS = ("refused", "close", "differs", "quiet")

# Each column's type in PostgreSQL, its type override in Frazil, and its value in each row.
THINGS = {
    "id": ("int", "int", range(1, 9)),
    "i": ("int", "int", [7, -7, 0, 2, 100000, 15, None, 2]),
    "n": ("int", "int", [2, 2, 3, -4, 7, 1, 5, None]),
    "big": ("bigint", "long", [2**40, -5, 0, 9, 2**53 + 1, 10, None, 9]),
    "price": (
        "numeric(12,2)",
        "decimal(12,2)",
        ["10.50", "-2.50", "0.00", "0.05", "1234567.89", "3.50", None, "1.01"],
    ),
    "r": ("real", "float", [0.1, -2.5, 0, 1.5, 1234567, 3.25, None, 0.5]),
    "d": ("float8", "double", [0.1, -2.5, 0, 1.5, 1e15, 2.675, None, 100]),
    "flag": ("bool", "boolean", [True, False, True, False, True, True, None, False]),
    "s": (
        "text",
        "string",
        ["u1@x.org", "Zoë Émile", "", " a,b,,c ", "50%_off\\", "two\nlines", None, "U12@y.com"],
    ),
    "code": ("text", "string", ["1", "-20", "007", " 4 ", "12", "3", None, "1"]),
    "kind": ("text", "string", ["a", "b", "a", "B", "b", "a", None, None]),
    "day": (
        "date",
        "date",
        [
            *("2026-01-31", "2024-02-29", "1999-12-31", "2021-01-03"),
            *("1969-07-20", "2026-10-25", None, "2026-01-01"),
        ],
    ),
    "ts": (
        "timestamp",
        "timestamp",
        [
            *("2026-01-31T12:34:56.789012", "2024-02-29T00:00:00", "1999-12-31T23:59:59.5"),
            *("2021-01-03T05:06:07", "1969-07-20T20:17:40.25", "2026-10-25T02:30:00"),
            *(None, "2026-03-29T02:30:00"),
        ],
    ),
    "tz": (
        "timestamptz",
        "timestamptz",
        [
            *("2026-03-01T01:02:03.004Z", "2024-03-31T23:00:00Z", "2000-01-01T00:00:00Z"),
            *("2020-12-31T12:00:00Z", "1970-01-01T00:00:01Z", "2026-10-25T00:30:00Z"),
            *(None, "2026-07-04T15:45:10Z"),
        ],
    ),
    "bytes": ("bytea", "binary", ["AP8=", "", "YWJj", "XA==", "AA==", "/w==", None, "YQ=="]),
    "tags": (
        "text[]",
        None,
        [["a", "b"], ["b"], [], ["x y", None, ""], ["c", "a", "a"], ["NULL"], None, ["a"]],
    ),
    "nums": ("bigint[]", None, [[1, 2, 3], [-1], [], [4, None], [2, 2], [0], None, [7]]),
    "doc": (
        "text",
        "string",
        [
            *('{"a":1,"b":{"c":"x"},"l":[1,"two",null]}', '{"a":"é","$k":2}', "{}"),
            *('{"a":null,"l":[]}', '{"a":2.5,"b":{"c":true}}', '{"a.b":3,"l":[[1]]}'),
            *(None, '{"a":1}'),
        ],
    ),
}
OWNERS = {
    "name": ("text", "string", ["Ann", "bob", "Éva", None]),
    "kind": ("text", "string", ["a", "b", "c", None]),
    "id": ("int", "int", [1, 2, 3, 20]),
}
TABLES = {"things": THINGS, "owners": OWNERS}


def records(columns: dict) -> list[dict]:
    values = [column[2] for column in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True)]


def load_postgres(url: str) -> str:
    """Returns the URL of a database with the tables, which sorts by bytes and knows Unicode."""
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("create database dialect template template0 lc_ctype 'C.UTF-8'")
    url = url.rsplit("/", 1)[0] + "/dialect"
    with psycopg.connect(url) as connection:
        for table, columns in TABLES.items():
            types = ", ".join(f"{name} {column[0]}" for name, column in columns.items())
            marks = ", ".join("decode(%s, 'base64')" if c == "bytes" else "%s" for c in columns)
            connection.execute(f"create table {table} ({types})")
            for record in records(columns):
                connection.execute(f"insert into {table} values ({marks})", [*record.values()])
    return url


@dataclass(frozen=True)
class Query:
    sql: str
    # "refused": Frazil gives an error. "close": numbers need agree only to 12 digits.
    # "differs": the answer differs under the dialect too, as docs/dialect.md says.
    # "quiet": without the dialect it differs with no notice, since only types or values tell.
    mark: str = ""
    params: tuple | None = None


def written() -> list[Query]:
    """Reads a query from each line. An expression stands for its value in each row of things."""
    queries = []
    for path in sorted(QUERIES.glob("*.sql")):
        for line in path.read_text().splitlines():
            if not line or line.startswith("--"):
                continue
            line, _, params = line.partition(" -- with ")
            mark, _, rest = line.partition(": ")
            mark, sql = (mark, rest) if mark in MARKS else ("", line)
            if not sql.lower().lstrip("(").startswith(("select", "with", "values", "table")):
                sql = BEFORE + sql + AFTER
            values = tuple(json.loads(params, parse_float=Decimal)) if params else None
            queries.append(Query(sql, mark, values))
    return queries


# For each type, expressions with no parts, and templates whose parts are named by their types.
LEAVES = {
    "int": ["i", "n", "id", "big", "3", "(-2)", "0", "10"],
    "num": ["price", "1.5", "0.25", "100.0", "(-0.5)"],
    "float": ["d", "r::float8", "2.5::float8"],
    "text": ["s", "kind", "code", "'a'", "''", "'é%'", "','"],
    "bool": ["flag", "true", "null::bool"],
    "time": ["ts", "day::timestamp", "timestamp '2020-02-29 10:00'"],
}
TEMPLATES = {
    "int": """({int} + {int}) | ({int} - {int}) | ({int} / {int}) | ({int} % {int}) | abs({int})
        | length({text}) | strpos({text}, {text}) | ({num})::bigint | ({float})::bigint
        | coalesce({int}, {int}) | nullif({int}, {int}) | greatest({int}, {int}) | ({bool})::int
        | case when {bool} then {int} else {int} end | extract(doy from {time})::int
        | (({time})::date - day)""",
    "num": """({num} + {int}) | ({num} * {num}) | round({num} / {num}, 4) | round({int} / {num}, 2)
        | round({num}) | floor({num}) | trunc({num}, 1) | ({num} % {num}) | ({int})::numeric
        | extract(second from {time}) | coalesce({num}, {int}) | sign({num})""",
    "float": """({float} * {int}) | ({float} / {int}) | ({float} + {num}) | round({float})
        | ceil({float}) | ({int})::float | date_part('hour', {time}) | least({float}, {int})""",
    "text": """({text} || {text}) | ({text} || {int}) | concat({text}, {bool}, {float})
        | upper({text}) | trim({text}) | left({text}, n) | right({text}, n) | reverse({text})
        | substr({text}, n - 2) | substring({text} from n - 3 for id) | ({float})::text
        | split_part({text}, {text}, n) | replace({text}, {text}, {text}) | ({time})::text
        | lpad({text}, n, '*') | to_char({time}, 'YYYY-MM-DD HH12 Dy') | ({text})::varchar(2)
        | initcap({text}) | ({time} - {time})::text""",
    "bool": """({int} < {num}) | ({text} >= {text}) | ({bool} and {bool}) | (not {bool})
        | ({text} like {text} || '_%') | ({text} ~ '^[a-z]') | ({text} ~* 'E.') | ({time} < {time})
        | ({int} in ({int}, {int})) | ({int} is distinct from {int}) | ({float} is null)""",
    "time": """date_trunc('week', {time}) | date_trunc('quarter', {time}) | least({time}, {time})
        | ({time} + interval '1 month') | ({time} - n * interval '90 minutes')""",
}


def generated(seed: int, count: int) -> list[Query]:
    """Returns random expressions that are well typed."""
    chance = random.Random(seed)

    def expression(kind: str, depth: int) -> str:
        if depth == 0 or (depth < 3 and chance.random() < 0.3):
            return chance.choice(LEAVES[kind])

        class Parts(dict):
            def __missing__(self, part):
                return expression(part, depth - 1)

        templates = " ".join(TEMPLATES[kind].split()).split(" | ")
        return chance.choice(templates).format_map(Parts())

    kinds = chance.choices(list(LEAVES), k=count)
    return [Query(BEFORE + expression(kind, 3) + AFTER) for kind in kinds]


# Frazil has one type for text and one for JSON.
SAME_TYPE = {"varchar": "text", "bpchar": "text", "name": "text", "jsonb": "json"}


@dataclass
class Answer:
    names: list[str] | None = None
    types: list[str] | None = None
    rows: list[tuple] | None = None
    error: psycopg.Error | None = None
    notices: list[str] | None = None


def ask(connection: psycopg.Connection, query: Query) -> Answer:
    notices = []

    def collect(notice):
        notices.append(notice.message_primary)

    connection.add_notice_handler(collect)
    try:
        cursor = psycopg.RawCursor(connection).execute(query.sql, query.params, prepare=False)
        rows = cursor.fetchall()
    except psycopg.Error as error:
        return Answer(error=error, notices=notices)
    finally:
        connection.remove_notice_handler(collect)
    types = []
    for column in cursor.description:
        info = connection.adapters.types[column.type_code]
        types.append(SAME_TYPE.get(info.name, info.name) + "[]" * (info.oid != column.type_code))
    if not _is_ordered(query.sql):
        rows.sort(key=lambda row: [_sort_key(value) for value in row])
    return Answer([column.name for column in cursor.description], types, rows, notices=notices)


def ask_all(connection: psycopg.Connection, queries: list[Query]) -> list[Answer]:
    """Saves time by asking for expressions in one query. If that fails, it asks for each."""
    if len(queries) > 1:
        parts = [query.sql.removeprefix(BEFORE).removesuffix(AFTER) for query in queries]
        joint = ask(
            connection, Query(BEFORE + ", ".join(f"{part} as v" for part in parts) + " from things")
        )
        if not joint.error:
            return [
                Answer(
                    [joint.names[0], joint.names[i]],
                    [joint.types[0], joint.types[i]],
                    [(row[0], row[i]) for row in joint.rows],
                    notices=joint.notices,
                )
                for i in range(1, len(queries) + 1)
            ]
    return [ask(connection, query) for query in queries]


def _is_ordered(sql: str) -> bool:
    before, found, _ = sql.lower().rpartition("order by")
    return bool(found) and before.count("(") == before.count(")")


def _sort_key(value):
    if isinstance(value, int | float | Decimal):
        return (0, float(value), "")
    return (1, 0, str(value))


def same_values(ours, theirs, tolerance: float) -> bool:
    """Numbers are compared by value, so 3.50 is 3.5."""
    numbers = (int, float, Decimal)
    if isinstance(ours, list | tuple) and isinstance(theirs, list | tuple):
        pairs = zip(ours, theirs, strict=False)
        return len(ours) == len(theirs) and all(same_values(*pair, tolerance) for pair in pairs)
    if tolerance and isinstance(ours, datetime) and isinstance(theirs, datetime):
        return ours.replace(tzinfo=UTC) == theirs.replace(tzinfo=UTC)  # Both sessions are in UTC.
    if isinstance(ours, numbers) and isinstance(theirs, numbers):
        if math.isnan(ours) or math.isnan(theirs):
            return math.isnan(ours) and math.isnan(theirs)
        if tolerance:
            return math.isclose(ours, theirs, rel_tol=tolerance, abs_tol=1e-18)
    return ours == theirs


def outcome(query: Query, ours: Answer, theirs: Answer) -> str:
    """Says whether Frazil's answer is the "same" as PostgreSQL's, was "refused", or "differs"."""
    if theirs.error:
        return "same" if ours.error else "differs"
    if ours.error:
        return "refused"
    same_rows = same_values(ours.rows, theirs.rows, 1e-12 * (query.mark == "close"))
    same_columns = (ours.names, ours.types) == (theirs.names, theirs.types)
    return "same" if same_rows and same_columns else "differs"
