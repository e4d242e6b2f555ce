"""A keyed topic of JSON orders, beside a plain model of what its four namespaces must hold."""

from collections.abc import Iterable

from engines.engine import Engine
from rows import assert_rows
from services.topic import Topic


def order(number: int, status: str) -> dict:
    return {"id": number, "status": status, "total": number * 1.25 + len(status) + 0.125}


def key(number: int) -> str:
    return f"order-{number}"


class Orders:
    def __init__(self, topic: Topic):
        self.topic = topic
        self.log: list[dict] = []
        self.rejected: list[dict] = []

    def table(self, namespace: str = "live") -> str:
        return f"{namespace}.{self.topic.table}"

    def upsert(self, numbers: Iterable[int], status: str):
        records = [(key(number), order(number, status)) for number in numbers]
        self.topic.write(records)
        self.log += [{"_kafka_key": key, "_op": "upsert"} | value for key, value in records]

    def delete(self, numbers: Iterable[int]):
        keys = [key(number) for number in numbers]
        self.topic.write((key, None) for key in keys)
        nulls = dict.fromkeys(order(0, ""))
        self.log += [{"_kafka_key": key, "_op": "delete"} | nulls for key in keys]

    def write_broken_json(self, number: int):
        record = {"key": key(number).encode(), "value": b'{"id": %d, "sta' % number}
        self.topic.write([(record["key"], record["value"])])
        self.rejected.append(record)

    @property
    def live(self) -> list[dict]:
        return self._latest("upsert")

    @property
    def deleted(self) -> list[dict]:
        return self._latest("delete")

    def assert_views(self, engine: Engine):
        for namespace in ("live", "log", "deleted", "rejected"):
            expected = getattr(self, namespace)
            if namespace == "rejected" and not engine.has_binary:
                expected = [{name: raw.decode() for name, raw in row.items()} for row in expected]
            assert_rows(engine.rows(self.table(namespace)), expected)
            assert engine.count(self.table(namespace)) == len(expected), namespace

    def _latest(self, op: str) -> list[dict]:
        by_key = {row["_kafka_key"]: row for row in self.log}
        return [row for row in by_key.values() if row["_op"] == op]
