"""TPC-H from DuckDB's generator, sent through Kafka with updates and deletes."""

import duckdb

from engines.duckdb import load_extension
from services.broker import Broker

KEYS = {
    "region": ["r_regionkey"],
    "nation": ["n_nationkey"],
    "supplier": ["s_suppkey"],
    "customer": ["c_custkey"],
    "part": ["p_partkey"],
    "partsupp": ["ps_partkey", "ps_suppkey"],
    "orders": ["o_orderkey"],
    "lineitem": ["l_orderkey", "l_linenumber"],
}
# What a tenth of the rows of a table then become. A twentieth are deleted.
UPDATES = {
    "supplier": "s_acctbal = s_acctbal + 100",
    "customer": "c_acctbal = c_acctbal + 100, c_mktsegment = 'BUILDING'",
    "part": "p_size = 15",
    "partsupp": "ps_availqty = ps_availqty + 1",
    "orders": "o_orderstatus = 'F', o_orderdate = o_orderdate + 1",
    "lineitem": "l_quantity = l_quantity + 1, l_returnflag = 'R'",
}
_PINS = {"INTEGER": "int", "BIGINT": "long", "VARCHAR": "string"}


class Tpch:
    """`database` holds the rows that the topics end with."""

    def __init__(self, scale: float):
        self.database = duckdb.connect()
        load_extension(self.database, "tpch")
        self.database.execute(f"CALL dbgen(sf = {scale})")
        self.queries = self.rows("SELECT query_nr, query FROM tpch_queries()")

    def rows(self, query: str) -> list[tuple]:
        return self.database.execute(query).fetchall()

    def settings(self) -> dict:
        """The gateway's, which give the columns their types."""
        tables = {}
        for table in KEYS:
            types = {row[0]: _PINS.get(row[1], row[1]) for row in self.rows(f"DESCRIBE {table}")}
            tables[f"tpch.{table}"] = {"name": table, "mode": "keyed", "columns": types}
        return {"topics": r"tpch\..*", "tables": tables}

    def send(self, broker: Broker):
        for table, key in KEYS.items():
            topic = broker.create_topic(f"tpch.{table}", compacted=False)
            self._write(topic, "to_json(t)", "true")
            if table in UPDATES:
                updated, deleted = (f"hash({', '.join(key)}) % {n} = 1" for n in (10, 21))
                self.database.execute(f"UPDATE {table} SET {UPDATES[table]} WHERE {updated}")
                self._write(topic, "to_json(t)", updated)
                self._write(topic, "NULL", deleted)
                self.database.execute(f"DELETE FROM {table} WHERE {deleted}")

    def _write(self, topic, value: str, where: str):
        table = topic.name.removeprefix("tpch.")
        key = f"to_json(struct_pack({', '.join(KEYS[table])}))"
        self.database.execute(f"SELECT {key}, {value} FROM {table} t WHERE {where}")
        while records := self.database.fetchmany(50_000):
            topic.write(records)
