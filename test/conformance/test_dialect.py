"""The two dialects of SQL, beside a real PostgreSQL with the same rows."""

import math
from collections import Counter
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
import pytest

from dialect_suite import (
    AFTER,
    BEFORE,
    TABLES,
    Query,
    ask,
    ask_all,
    generated,
    load_postgres,
    outcome,
    records,
    same_values,
    written,
)
from services.gateway import Gateway
from services.postgres import Postgres

WRITTEN = written()
# The classes of SQLSTATE for a wrong number of rows, a wrong value and a value over a limit.
DATA_ERRORS = ("21", "22", "54")


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, broker):
    tables = {}
    for name, columns in TABLES.items():
        topic = broker.create_topic(name, compacted=True)
        rows = records(columns)
        # A version that is superseded must not make 100 / n fail.
        topic.write([("1", rows[0] | {"n": 0})] * ("n" in columns))
        topic.write((str(row["id"]), row) for row in rows)
        tables[name] = {"columns": {c: types[1] for c, types in columns.items() if types[1]}}
    tables["things"]["index"] = ["id", "kind", "price", "tags"]  # Small queries take another way.
    config = {"topics": "|".join(tables), "tables": tables, "sql_dialect": "postgres"}
    with Gateway(tmp_path_factory.mktemp("gateway"), broker, config=config) as gateway:
        yield gateway


@pytest.fixture(scope="module")
def postgres():
    # Not under pytest's own directory, which only its owner may enter.
    with (
        TemporaryDirectory() as directory,
        Postgres(Path(directory)) as server,
        psycopg.connect(load_postgres(server.url), autocommit=True) as connection,
    ):
        yield connection


@pytest.fixture(scope="module")
def expected(postgres):
    return [ask(postgres, query) for query in WRITTEN]


@pytest.fixture
def frazil(gateway):
    url = f"postgresql://anyone@127.0.0.1:{gateway.ports['sql']}/frazil"
    with psycopg.connect(url, autocommit=True) as connection:
        yield connection


@pytest.fixture
def released(frazil):
    frazil.execute("set sql_dialect = duckdb")
    return frazil


def test_written_queries_give_the_answers_of_postgres(frazil, expected):
    ids = list(TABLES["things"]["id"][2])
    expressions = [
        query
        for query, theirs in zip(WRITTEN, expected, strict=True)
        if query.sql.startswith(BEFORE) and query.sql.endswith(AFTER) and query.mark != "refused"
        if not theirs.error and len(theirs.names) == 2 and [row[0] for row in theirs.rows] == ids
    ]
    answers = {}
    for start in range(0, len(expressions), 16):
        batch = expressions[start : start + 16]
        answers |= zip([query.sql for query in batch], ask_all(frazil, batch), strict=True)

    counts, wrong = Counter(), []
    for query, theirs in zip(WRITTEN, expected, strict=True):
        # A mistake in the suite would fail in both, and so pass.
        assert not theirs.error or theirs.error.sqlstate[:2] in DATA_ERRORS, (query, theirs.error)
        ours = answers.get(query.sql) or ask(frazil, query)
        found = outcome(query, ours, theirs)
        counts[found] += 1
        if (
            found != (query.mark if query.mark in ("refused", "differs") else "same")
            or ours.notices
        ):
            wrong.append((query.sql, ours, theirs))
    print(dict(counts))
    assert not wrong


def test_random_expressions_give_the_answers_of_postgres(frazil, postgres):
    answers = [(query, ask(frazil, query), ask(postgres, query)) for query in generated(1, 150)]
    assert not [answer for answer in answers if outcome(*answer) != "same"]
    assert sum(not theirs.error for _, _, theirs in answers) > 120


def test_without_the_dialect_another_answer_has_a_notice(released, expected):
    silent, noticed = [], 0
    for query, theirs in zip(WRITTEN, expected, strict=True):
        ours = ask(released, query)
        if ours.error or query.mark == "differs":
            continue
        agrees = ours.names == theirs.names and same_values(ours.rows, theirs.rows, 1e-12)
        if not agrees and not ours.notices:
            silent.append(query)
        noticed += not agrees and bool(ours.notices)
        assert all("sql_dialect" in notice for notice in ours.notices)
    print({"noticed": noticed, "silent": len(silent)})
    assert silent == [query for query in WRITTEN if query.mark == "quiet"]


@pytest.mark.parametrize(
    ("sql", "name", "values", "construct"),
    [
        ("select id from things where s ~ '^u1'", "id", [], "~"),
        ("select 7 / 2 as v", "v", [3.5], "/"),
        ("select 1 / 0 as v", "v", [math.inf], "/"),
        ("select 1 % 0 as v", "v", [None], "%"),
        (r"select 'a_' like 'a\_' as v", "v", [False], "LIKE"),
        ("select 'ab' similar to 'a%' as v", "v", [False], "SIMILAR TO"),
        ("select 1.23456::numeric as v", "v", [Decimal("1.235")], "numeric"),
        ("select name from owners order by 1 desc", "name", ["Éva", "bob", "Ann", None], "nulls"),
        ("select count(*) from things", "count_star()", [8], "count_star()"),
        ("select 1 as Total", "Total", [1], "alias"),
    ],
)
def test_released_answers_stand(released, sql, name, values, construct):
    answer = ask(released, Query(sql))
    assert (answer.names, answer.rows) == ([name], [(value,) for value in values])
    [notice] = answer.notices
    assert construct in notice


@pytest.mark.parametrize(
    ("sql", "state", "words"),
    [
        ("select n / i from things", "22012", "division by zero"),
        ("select price % 0 from things", "22012", "division by zero"),
        ("select substr(s, 1, n) from things", "22011", "negative substring length"),
        ("select price::text::int from things", "22P02", "invalid input syntax"),
        ("select format('%s', 1)", "0A000", "main.format"),
        ("select (price / 3)::text from things", "0A000", "round it first"),
        ("select 1 +", "42601", "syntax error"),
        ("select nothing from things", "42703", "nothing"),
        ("delete from things", "25006", "read-only"),
    ],
)
def test_errors_have_the_states_of_postgres(frazil, sql, state, words):
    error = ask(frazil, Query(sql)).error
    assert error.sqlstate == state
    assert words in str(error)


def test_explain_has_no_notice_about_the_answer(released):
    answer = ask(released, Query("explain select count(*) from things"))
    assert answer.rows
    assert not answer.notices


def test_parameters_keep_their_types_in_arithmetic(frazil, postgres):
    query = Query(
        "select id, ts + $1 as a, ts - $1 as b, ts - $2 as c, $3 + n as d from things",
        params=(timedelta(hours=7), datetime(2026, 1, 1), date(2026, 1, 1)),
    )
    theirs = ask(postgres, query)
    assert theirs.rows
    assert outcome(query, ask(frazil, query), theirs) == "same"


def test_syntax_of_duckdb_stays(frazil):
    for sql, value in {
        "select ({'a': {'b': 7}}).a.b / 2": 3,
        "select list_transform([7], lambda x: x / 2)[1]": 3,
        "select list_contains(tags, 'b') from things where id = 1": True,
        "select struct_pack(a := 7 / 2).a": 3,
        "select main.format('{}!', 1)": "1!",
        "select count(*) / 3 from things at (timestamp => now() + interval 1 minute)": 2,
        "select * exclude (a) from (select 1 as a, 2 as b) t": 2,
        "select id from things qualify row_number() over (order by i desc) = 1": 7,
    }.items():
        assert frazil.execute(sql).fetchall() == [(value,)], sql
