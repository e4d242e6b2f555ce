"""Confluent's serializers for the schemas in testdata, each of which refers to an address."""

import base64
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import NamedTemporaryFile

from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, message_factory

from services.registry import Registry

_TESTDATA = Path(__file__).parent / "testdata"

Serialize = Callable[[dict], bytes]


class Serializers:
    """Each method gives a function from an order to the value of a record of one topic."""

    def __init__(self, registry: Registry, topic: str):
        self._registry = registry
        self._client = SchemaRegistryClient({"url": registry.url})
        self._context = SerializationContext(topic, MessageField.VALUE)

    def avro(self, version: int) -> Serialize:
        address = self._reference("shop.Address", "avro/address.avsc", "AVRO")
        schema = Schema((_TESTDATA / f"avro/order_v{version}.avsc").read_text(), "AVRO", [address])
        serializer = AvroSerializer(self._client, schema)
        return lambda order: serializer(order, self._context)

    def json_schema(self, version: int) -> Serialize:
        address = self._reference("address.json", "jsonschema/address.json", "JSON")
        text = (_TESTDATA / f"jsonschema/order_v{version}.json").read_text()
        serializer = JSONSerializer(Schema(text, "JSON", [address]), self._client)
        return lambda order: serializer(order, self._context)

    def protobuf(self, version: int) -> Serialize:
        source = f"order_v{version}.proto"
        order_class = compile_protobuf(source)["shop.Order"]
        file = order_class.DESCRIPTOR.file
        for compiled in (file, file.pool.FindFileByName("address.proto")):
            text = (_TESTDATA / "protobuf" / compiled.name).read_text()
            self._registry.protobuf_text[base64.b64encode(compiled.serialized_pb).decode()] = text
        serializer = ProtobufSerializer(order_class, self._client)
        return lambda order: serializer(order_class(**order), self._context)

    def _reference(self, name: str, path: str, schema_type: str) -> SchemaReference:
        self._client.register_schema(name, Schema((_TESTDATA / path).read_text(), schema_type))
        return SchemaReference(name, subject=name, version=1)


def compile_protobuf(source: str) -> dict[str, type]:
    """The message classes of a file, in a pool of their own, since versions share their names."""
    with NamedTemporaryFile() as output:
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--include_imports"]
        subprocess.run([*protoc, "-o", output.name, source], cwd=_TESTDATA / "protobuf", check=True)
        files = descriptor_pb2.FileDescriptorSet.FromString(output.read())
    return message_factory.GetMessages(files.file)
