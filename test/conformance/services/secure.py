"""A broker and a gateway as a company runs them, each of which asks who is calling."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

import requests
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from services.broker import Broker
from services.gateway import Gateway
from services.java import write_properties
from services.process import free_port

# The client that the engines page signs in as.
CLIENT_ID, CLIENT_SECRET = "ana", "ana-secret"

_KAFKA_USER, _KAFKA_PASSWORD = "frazil", "kafka-password"
_SCRAM = "org.apache.kafka.common.security.scram.ScramLoginModule required"


class SecureBroker(Broker):
    """Adds a listener with SCRAM over TLS, whose one user may only read and describe topics.

    The tests' own producers stay on the plain listener.
    """

    def __init__(self, directory: Path):
        address = f"127.0.0.1:{free_port()}"
        certificate, keystore = _write_identity(directory)
        settings = {
            "listener.security.protocol.map": (
                "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL"
            ),
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keystore,
            "sasl.enabled.mechanisms": "SCRAM-SHA-512",
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": f"{_SCRAM};",
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
        }
        super().__init__(directory, settings, listeners=[f"SASL_SSL://{address}"])
        login = f'{_SCRAM} username="{_KAFKA_USER}" password="{_KAFKA_PASSWORD}";'
        self.client_properties = write_properties(
            directory / "client.properties",
            {
                "bootstrap.servers": address,
                "security.protocol": "SASL_SSL",
                "sasl.mechanism": "SCRAM-SHA-512",
                "sasl.jaas.config": login,
                "ssl.truststore.type": "PEM",
                "ssl.truststore.location": certificate,
            },
        )

    def start(self):
        super().start()
        admin = self.admin()
        scram = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
        user = UserScramCredentialUpsertion(_KAFKA_USER, scram, _KAFKA_PASSWORD.encode())
        topics = (ResourceType.TOPIC, "*", ResourcePatternType.LITERAL)
        rights = [
            AclBinding(*topics, f"User:{_KAFKA_USER}", "*", operation, AclPermissionType.ALLOW)
            for operation in (AclOperation.READ, AclOperation.DESCRIBE_CONFIGS)
        ]
        admin.alter_user_scram_credentials([user])[_KAFKA_USER].result()
        for reply in admin.create_acls(rights).values():
            reply.result()


class SecureGateway(Gateway):
    """Reaches Kafka by its client.properties alone, and has one client."""

    def __init__(
        self,
        directory: Path,
        broker: SecureBroker,
        *flags: str,
        config: dict | None = None,
        token_lifetime: str = "1h",
    ):
        client = {"id": CLIENT_ID, "secret": CLIENT_SECRET, "read": ["shop_*", "stream_*"]}
        auth = {"clients": [client], "token_lifetime": token_lifetime}
        super().__init__(directory, broker, *flags, config={"auth": auth} | (config or {}))

    def kafka_flags(self, broker):
        return ["--kafka-config", broker.client_properties]

    def headers(self):
        reply = requests.post(
            f"{self.url}/v1/oauth/tokens",
            {"grant_type": "client_credentials"},
            auth=(CLIENT_ID, CLIENT_SECRET),
            timeout=60,
        )
        assert reply.ok, reply.text
        return {"Authorization": f"Bearer {reply.json()['access_token']}"}


def _write_identity(directory: Path) -> tuple[Path, Path]:
    """Writes a self-signed certificate for loopback, and a keystore that has its key too."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=broker")
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    pem = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=1))
        .add_extension(loopback, critical=False)
        .sign(key, hashes.SHA256())
        .public_bytes(Encoding.PEM)
    )
    certificate, keystore = directory / "certificate.pem", directory / "keystore.pem"
    certificate.write_bytes(pem)
    keystore.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()) + pem)
    return certificate, keystore
