"""The tables that PostgreSQL's clients are tested on, and their recipes in docs/clients.md."""

import re
from pathlib import Path

import every_type
from services.broker import Broker
from services.installed import REPOSITORY
from services.secure import CLIENT_ID, CLIENT_SECRET, SecureGateway

DIALECTS = ["postgres", "duckdb"]
NAMESPACES = ["deleted", "live", "log", "rejected"]
# The client is not granted the gateway's third table, client_payroll.
TABLES = ["shop_kinds", "shop_sales"]

COLUMNS = every_type.COLUMNS | {
    "numbers": (None, "_int8", [1, None, every_type.BIG], [1, None, every_type.BIG]),
    "fractions": (None, "_float8", [0.5, -1.25], [0.5, -1.25]),
    "flags": (None, "_bool", [True, False], [True, False]),
    "lines": (None, "json", [{"n": 1}], [{"n": 1}]),
}
NAMES = ", ".join(f'"{name}"' for name in COLUMNS)
# shop_kinds has these two rows.
ROW = {name: column[3] for name, column in COLUMNS.items()}
NULLS = dict.fromkeys(COLUMNS)

SALES = [
    {"id": n, "status": ["placed", "paid", "sent"][n % 3], "total": n * 10, "small": -7}
    for n in range(1, 7)
]


def new_gateway(directory: Path, broker: Broker, prefix: str) -> SecureGateway:
    """Makes the topics, whose names start with the prefix, and a gateway that is yet to start."""
    records = {
        "shop_kinds": [{name: column[2] for name, column in COLUMNS.items()}, {}],
        "shop_sales": SALES,
        "client_payroll": [{"salary": 1}],
    }
    tables = {}
    for name, rows in records.items():
        topic = broker.create_topic(f"{prefix}.{name}", compacted=True)
        topic.write((str(key), row) for key, row in enumerate(rows))
        tables[topic.name] = {"name": name}
    overrides = {name: column[0] for name, column in COLUMNS.items() if column[0]}
    tables[f"{prefix}.shop_kinds"]["columns"] = overrides
    config = {"topics": rf"{prefix}\..*", "tables": tables, "sql_timeout": "1h"}
    return SecureGateway(directory, broker, config=config)


class Recipes:
    """The manual's code for one gateway and one dialect."""

    def __init__(self, gateway: SecureGateway, dialect: str):
        self.dialect, self.port = dialect, gateway.ports["sql"]
        self.url = f"postgresql://{CLIENT_ID}:{CLIENT_SECRET}@127.0.0.1:{self.port}/frazil"
        self.url += f"?options=-csql_dialect%3D{dialect}"

    def code(self, section: str, language: str) -> str:
        text = (REPOSITORY / "docs" / "clients.md").read_text()
        text = text.split(f"\n## {section}\n")[1].split("\n## ")[0]
        code = re.search(rf"^```{language}\n(.*?)^```", text, re.M | re.S)[1]
        code = re.sub(r"(sql_dialect(?:%3D|\W+))postgres", rf"\g<1>{self.dialect}", code)
        real = {"analyst": CLIENT_ID, "s3cret": CLIENT_SECRET, "orders": "shop_sales"}
        real["5433"] = str(self.port)
        return re.sub("|".join(real), lambda example: real[example[0]], code)
