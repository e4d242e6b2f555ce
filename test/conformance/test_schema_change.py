"""Nested values, and new, widened and renamed fields, in rows from before and after the change."""

from rows import assert_rows
from trees import Trees


def write(topic, rows):
    topic.write((str(row["id"]), row) for row in rows)


def test_nested_values(engine, new_topic):
    topic = new_topic()
    rows = [
        {
            "id": 1,
            "buyer": {"name": "Zoë 雪", "vip": True, "home": {"lat": 59.5, "floor": -2}},
            "tags": ["a", None, ""],
            "lines": [{"sku": "x", "sizes": [1, 2]}, {"sku": "y", "sizes": []}],
            "grid": [[1], [], [2, 2**63 - 1]],
        },
        {
            "id": 2,
            "buyer": {"name": None, "vip": False, "home": {"lat": None, "floor": 0}},
            "tags": [],
            "lines": [],
            "grid": [[]],
        },
    ]
    write(topic, rows)
    assert_rows(engine.rows(f"live.{topic.table}"), rows)


def test_new_fields_are_null_in_older_rows(engine, new_topic):
    topic = new_topic()
    table = f"live.{topic.table}"
    before = [{"id": n, "buyer": {"name": "Ann"}, "lines": [{"sku": "x"}]} for n in (1, 2)]
    write(topic, before)
    assert_rows(engine.rows(table), before)

    new = {
        "id": 2,
        "note": "hi",
        "buyer": {"name": "Bo", "age": 7},
        "lines": [{"sku": "y", "n": 3}],
    }
    write(topic, [new])
    old = {
        "id": 1,
        "note": None,
        "buyer": {"name": "Ann", "age": None},
        "lines": [{"sku": "x", "n": None}],
    }
    assert_rows(engine.rows(table), [old, new])
    assert_rows(engine.rows_where(table, "note IS NULL"), [old])
    assert_rows(engine.rows_where(table, "note = 'hi'"), [new])


def test_a_widened_column_keeps_its_values(engine, gateway, new_topic):
    topic = new_topic()
    table = f"live.{topic.table}"
    before = [{"id": n, "code": n, "weight": n, "box": {"size": n}} for n in range(20)]
    write(topic, before)
    assert_rows(engine.rows(table), before)
    old_snapshot = gateway.snapshot(table)["snapshot-id"]

    # Iceberg can promote a long neither to a string nor to a double, so the files are rewritten.
    new = {"id": 0, "code": "A7", "weight": 0.5, "box": {"size": "XL"}}
    write(topic, [new])
    widened = [{"id": n, "code": str(n), "weight": n, "box": {"size": str(n)}} for n in range(20)]
    assert_rows(engine.rows(table), [new, *widened[1:]])
    assert_rows(engine.rows(f"log.{topic.table}"), [new, *widened])
    assert_rows(engine.rows_where(table, "code = '7'"), [widened[7]])
    assert_rows(engine.rows_at_snapshot(table, old_snapshot), before)


def test_renamed_fields_keep_their_values(engine, gateway, new_topic, registry):
    trees = Trees(new_topic(), registry)
    table = f"live.{trees.topic.table}"
    trees.write(range(1, 21), renamed=False)
    gateway.load(table)
    trees.write([20, 21], renamed=True)

    trees.assert_renamed(engine.rows(table))
    trees.assert_renamed(engine.rows_where(table, "height = 30"), [3])
    swapped = "east = 3"
    if engine.name == "ClickHouse":  # It skips parts of a file by the column with the name there.
        filters = ("filter", "bloom_filter", "page_filter")
        swapped += " SETTINGS " + ", ".join(
            f"input_format_parquet_{f}_push_down = 0" for f in filters
        )
    trees.assert_renamed(engine.rows_where(table, swapped), [3])


def test_fields_named_like_an_engines_own_columns(engine, new_topic):
    """DuckDB has virtual columns with both names, and applies deletes by the second."""
    topic = new_topic()
    table = f"live.{topic.table}"
    rows = [{"id": n, "filename": f"{n}.txt", "file_row_number": 100 - n} for n in range(20)]
    write(topic, rows)
    assert engine.count(table) == len(rows)

    topic.write([("3", None)])
    del rows[3]
    for row in rows:
        row["file_row_number_2"] = row.pop("file_row_number")
    assert_rows(engine.rows(table), rows)
    assert_rows(engine.rows_where(table, "filename = '5.txt'"), [rows[4]])
    assert_rows(engine.rows_where(table, "file_row_number_2 = 95"), [rows[4]])
