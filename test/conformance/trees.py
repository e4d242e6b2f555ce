"""A topic in Avro whose second schema renames fields at every depth, and swaps two names."""

import json

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from rows import assert_rows

_FIRST_NAMES = {"height": "ht", "crown": "top", "width": "w", "east": "north", "north": "east"}


def _tree(number: int, rename=lambda name: name) -> dict:
    def leaf(width):
        return {rename("width"): width, "veins": 5}

    return {
        "id": number,
        rename("height"): 10 * number,
        rename("east"): number,
        rename("north"): -number,
        rename("crown"): leaf(number + 1),
        "leaves": [leaf(number + 2)],
        "named": {"first": leaf(number + 3)},
    }


class Trees:
    def __init__(self, topic, registry):
        self.topic = topic
        self._client = SchemaRegistryClient({"url": registry.url})
        self._written = set()

    def write(self, numbers, *, renamed: bool):
        def rename(name):
            return name if renamed else _FIRST_NAMES.get(name, name)

        def field(name, kind="long"):
            aliases = [_FIRST_NAMES[name]] if renamed and name in _FIRST_NAMES else []
            return {"name": rename(name), "aliases": aliases, "type": kind}

        leaf = {"type": "record", "name": "Leaf", "fields": [field("width"), field("veins")]}
        fields = [field(name) for name in ("id", "height", "east", "north")]
        fields += [
            field("crown", leaf),
            field("leaves", {"type": "array", "items": "Leaf"}),
            field("named", {"type": "map", "values": "Leaf"}),
        ]
        schema = json.dumps({"type": "record", "name": "Tree", "fields": fields})
        serialize = AvroSerializer(self._client, schema)
        context = SerializationContext(self.topic.name, MessageField.VALUE)
        self.topic.write((str(n), serialize(_tree(n, rename), context)) for n in numbers)
        self._written.update(numbers)

    def assert_renamed(self, rows: list[dict], numbers=None):
        """The rows are those with the numbers, or else all, under the second schema's names."""
        rows = [row | {"named": dict(row["named"])} for row in rows]
        assert_rows(rows, [_tree(n) for n in numbers or self._written])
