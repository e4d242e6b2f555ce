"""Fields and values that Confluent's serializers encrypted under their local KMS."""

import base64
import json
from pathlib import Path

import pytest
import requests
from confluent_kafka.schema_registry import (
    Metadata,
    MetadataTags,
    Rule,
    RuleKind,
    RuleMode,
    RuleParams,
    RuleSet,
    Schema,
    SchemaRegistryClient,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.schema_registry.rules.encryption.encrypt_executor import (
    Clock,
    EncryptionExecutor,
    FieldEncryptionExecutor,
)
from confluent_kafka.schema_registry.rules.encryption.localkms.local_driver import LocalKmsDriver
from confluent_kafka.serialization import MessageField, SerializationContext

from serializers import compile_protobuf
from services.gateway import Gateway
from services.process import wait_until

SECRET = "the producers' secret"
DAY_MILLIS = 24 * 3600 * 1000
PATIENT = {"id": 1, "name": "Åse", "ward": "B", "contacts": [{"name": "Ola", "phone": "555 01"}]}
PII = {"confluent:tags": ["PII"]}

AVRO = {
    "type": "record",
    "name": "Patient",
    "namespace": "clinic",
    "fields": [
        {"name": "id", "type": "int"},
        {"name": "name", "type": ["null", "string"], **PII},
        {"name": "ward", "type": "string"},
        {
            "name": "contacts",
            "type": {
                "type": "array",
                "items": {
                    "type": "record",
                    "name": "Contact",
                    "fields": [
                        {"name": "name", "type": "string"},
                        {"name": "phone", "type": "string"},  # The metadata tags it.
                    ],
                },
            },
        },
    ],
}
JSON_SCHEMA = {
    "type": "object",
    "properties": {
        "id": {"type": "integer"},
        "name": {"type": "string", **PII},
        "ward": {"type": "string"},
        "contacts": {
            "type": "array",
            "items": {
                "type": "object",
                "properties": {"name": {"type": "string"}, "phone": {"type": "string"}},
            },
        },
    },
}
PHONE_TAGS = {"AVRO": "**.Contact.ph*", "JSON": "$.contacts.phone"}


class Calendar(Clock):
    days_ahead = 0

    def now(self) -> int:
        return super().now() + self.days_ahead * DAY_MILLIS


@pytest.fixture(scope="module")
def calendar():
    calendar = Calendar()
    LocalKmsDriver.register()
    FieldEncryptionExecutor.register_with_clock(calendar)
    EncryptionExecutor.register_with_clock(calendar)
    return calendar


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, broker, registry):
    tables = {
        "keyed.*": {"decryption_key": SECRET},
        "miskeyed.*": {"decryption_key": "another secret"},
    }
    flags = ["--topics", r"(keyed|miskeyed|keyless)\..*", "--schema-registry", registry.url]
    directory = tmp_path_factory.mktemp("gateway")
    with Gateway(directory, broker, *flags, config={"tables": tables}) as gateway:
        yield gateway


@pytest.fixture
def encrypted_topic(new_topic, registry, calendar):
    """Makes a topic whose schema has a rule, and returns it with a function that writes to it."""

    def create(prefix, schema_type, rule_type="ENCRYPT", **parameters):
        topic, client = new_topic(prefix=prefix), SchemaRegistryClient({"url": registry.url})
        params = {"kek.name": "ward-b", "kms.type": "local-kms", "kms.key.id": "one"} | parameters
        params = RuleParams({f"encrypt.{name}": value for name, value in params.items()})
        kind, mode = RuleKind.TRANSFORM, RuleMode.WRITEREAD
        rule = Rule("hide", "", kind, mode, rule_type, ["PII"], params, None, None, None, False)
        rules = RuleSet(None, [rule]) if rule_type == "ENCRYPT" else RuleSet(None, None, [rule])
        conf = {"auto.register.schemas": False, "use.latest.version": True}
        options = {"conf": conf, "rule_conf": {"secret": SECRET}}

        message_class, metadata = dict, None
        if schema_type == "PROTOBUF":
            message_class = compile_protobuf("patient.proto")["clinic.Patient"]
            text = base64.b64encode(message_class.DESCRIPTOR.file.serialized_pb).decode()
            source = Path(__file__).parent / "testdata/protobuf/patient.proto"
            registry.protobuf_text[text] = source.read_text()
            serializer = ProtobufSerializer(message_class, client, **options)
        else:
            metadata = Metadata(MetadataTags({PHONE_TAGS[schema_type]: ["PII"]}), None, None)
            text = json.dumps(AVRO if schema_type == "AVRO" else JSON_SCHEMA)
            serializer_class = AvroSerializer if schema_type == "AVRO" else JSONSerializer
            serializer = serializer_class(schema_registry_client=client, schema_str=text, **options)
        schema = Schema(text, schema_type, [], metadata, rules)
        client.register_schema(f"{topic.name}-value", schema)

        def write(patient):
            message = message_class(**json.loads(json.dumps(patient)))  # It is encrypted in place.
            value = serializer(message, SerializationContext(topic.name, MessageField.VALUE))
            assert not any(text.encode() in value for text in (patient["name"], "555 01"))
            topic.write([(str(patient["id"]), value)])

        return topic, write

    return create


@pytest.fixture
def patients(attach, gateway):
    def read(topic):
        engine = attach("pyiceberg-v2", gateway.url, sign_in=False)
        assert engine.rows(f"rejected.{topic.table}") == []
        rows = [{name: row[name] for name in PATIENT} for row in engine.rows(f"live.{topic.table}")]
        return sorted(rows, key=lambda row: row["id"])

    return read


def status(gateway, topic) -> dict:
    return requests.get(f"{gateway.url}/api/v1/tables/{topic.table}", timeout=60).json()


@pytest.mark.parametrize("rule_type", ["ENCRYPT", "ENCRYPT_PAYLOAD"])
@pytest.mark.parametrize(
    ("schema_type", "algorithm"),
    [("AVRO", "AES256_GCM"), ("PROTOBUF", "AES256_SIV"), ("JSON", "AES128_GCM")],
)
def test_a_table_with_the_key_has_the_plaintext(
    encrypted_topic, patients, gateway, schema_type, algorithm, rule_type
):
    topic, write = encrypted_topic("keyed", schema_type, rule_type, **{"dek.algorithm": algorithm})
    write(PATIENT)
    assert patients(topic) == [PATIENT]
    assert not status(gateway, topic).get("warnings")


def test_each_version_of_a_data_key_is_used(encrypted_topic, patients, registry, calendar):
    topic, write = encrypted_topic("keyed", "AVRO", **{"dek.expiry.days": "1"})
    write(PATIENT)
    calendar.days_ahead = 2
    write(PATIENT | {"id": 2})
    calendar.days_ahead = 0
    assert len(registry.data_keys["ward-b", f"{topic.name}-value", "AES256_GCM"]) > 1
    assert patients(topic) == [PATIENT, PATIENT | {"id": 2}]


def test_a_table_without_the_key_says_that_it_has_ciphertext(encrypted_topic, patients, gateway):
    topic, write = encrypted_topic("keyless", "AVRO")
    write(PATIENT)
    [row] = patients(topic)
    assert (row["ward"], row["contacts"][0]["name"]) == ("B", "Ola")
    assert len(base64.b64decode(row["name"])) == 12 + len("Åse".encode()) + 16
    [warning] = status(gateway, topic)["warnings"]
    assert '["name" "contacts"], and the table keeps the ciphertext' in warning


def test_a_wrong_key_pauses_the_table(encrypted_topic, gateway):
    topic, write = encrypted_topic("miskeyed", "AVRO")
    write(PATIENT)
    paused = wait_until(
        lambda: (found := status(gateway, topic)).get("cause") and found, "the table to pause"
    )
    assert (paused["cause"], paused["rejects"]) == ("settings", 0)
    assert "decryption_key does not open the data key" in paused["message"]
