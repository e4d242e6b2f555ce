"""Redis's clients and pyarrow's Flight client, as they come."""

import json
import subprocess

import pytest
import redis
from pyarrow import ArrowInvalid, flight

from engines.snippets import snippet
from services.process import wait_until
from services.secure import CLIENT_ID, CLIENT_SECRET

ROW = {"id": 7, "name": 'Zoë "Z"', "big": 2**62 + 1, "tags": ["a"], "note": None}


@pytest.fixture
def topic(new_topic, gateway):
    topic = new_topic()
    topic.write([({"id": 8}, ROW | {"id": 8, "note": "x"}), ({"id": 7}, ROW)])
    gateway.load(f"live.{topic.table}")
    return topic


@pytest.mark.parametrize("protocol", [2, 3])
def test_redis_py(gateway, topic, protocol):
    examples = {"6380": gateway.ports["redis"], "True)": f"True, protocol={protocol})"}
    exec(snippet("Redis", "redis-py", examples, page="lookups"), names := {})
    cache, key, missing = names["cache"], f"{topic.table}:7", f"{topic.table}:9"

    assert json.loads(cache.get(key)) == ROW
    assert cache.mget(missing, key) == [None, cache.get(key)]
    assert cache.hgetall(key) == {
        "id": "7",
        "name": 'Zoë "Z"',
        "big": str(2**62 + 1),
        "tags": '["a"]',
    }
    assert cache.hmget(key, "name", "note", "none", "_op") == ['Zoë "Z"', None, None, "upsert"]
    pipeline = cache.pipeline().exists(key, missing, key).hget(key, "id").hgetall(missing)
    assert pipeline.execute() == [2, "7", {}]
    plain = cache.pipeline(transaction=False)
    assert plain.get(missing).get(key).execute() == [None, cache.get(key)]
    first, error = plain.get(key).get("no colon").execute(raise_on_error=False)
    assert (json.loads(first), type(error)) == (ROW, redis.ResponseError)
    assert cache.ping()
    with pytest.raises(redis.ResponseError, match="read-only"):
        cache.set(key, 1)
    with pytest.raises(redis.exceptions.NoPermissionError):
        cache.get("payroll_x:1")
    with pytest.raises(redis.AuthenticationError):
        redis.Redis("127.0.0.1", gateway.ports["redis"], protocol=protocol).get(key)

    topic.write([({"id": 7}, None)])
    wait_until(lambda: cache.get(key) is None, "the delete to show")


@pytest.mark.parametrize("protocol", ["-2", "-3"])
def test_redis_cli(gateway, topic, protocol):
    url = f"redis://{CLIENT_ID}:{CLIENT_SECRET}@127.0.0.1:{gateway.ports['redis']}"
    commands = f"hget {topic.table}:7 name\nexists {topic.table}:8\nget {topic.table}:7\n"
    cli = ["redis-cli", protocol, "-u", url]
    name, exists, row = subprocess.check_output(cli, input=commands, text=True).splitlines()
    assert (name, exists, json.loads(row)) == ('Zoë "Z"', "1", ROW)


@pytest.fixture
def stream(gateway):
    examples = {"8815": gateway.ports["flight"]}
    exec(snippet("Arrow Flight", "Connect", examples, page="changes"), names := {})
    return names


def test_flight_follows_and_resumes(stream, topic):
    def commit(changes):
        rows = []
        for batch, position in changes:
            batch.validate(full=True)
            rows += batch.to_pylist()
            if position and rows:
                return rows, position
        pytest.fail("the stream ended")

    request = {"table": topic.table, "before": True, "filter": "big > 0"}
    changes = stream["changes"](**request)
    rows, _ = commit(changes)
    assert [row["_change"] for row in rows] == ["insert"] * 2
    assert next(row for row in rows if row["id"] == 7).items() >= ROW.items()

    topic.write([({"id": 7}, ROW | {"big": 0})])
    [row], last = commit(changes)
    assert (row["_change"], row["id"], row["name"]) == ("delete", 7, None)
    assert row["_before"].items() >= ROW.items()

    topic.write([({"id": 8}, {"id": 8, "big": 1, "new": {"x": 1.5}})])
    with pytest.raises(flight.FlightUnavailableError, match="columns have changed"):
        commit(changes)
    [row], _ = commit(stream["changes"](**request, **{"from": last}))
    assert (row["_change"], row["new"], row["_before"]["note"]) == ("update", {"x": 1.5}, "x")

    with pytest.raises(ArrowInvalid, match="Start again"):
        next(stream["changes"](table=topic.table, **{"from": 999}))


def test_flight_describes_its_streams(stream, topic):
    client, options = stream["client"], stream["options"]
    listed = [info.descriptor.path for info in client.list_flights(options=options)]
    assert [topic.table.encode()] in listed

    request = json.dumps({"table": topic.table, "columns": ["id"], "follow": False})
    info = client.get_flight_info(flight.FlightDescriptor.for_command(request), options)
    table = client.do_get(info.endpoints[0].ticket, options).read_all()
    assert table.schema == info.schema
    assert table.column_names == ["_change", "_kafka_key", "_seq", "id"]
    assert sorted(table["id"].to_pylist()) == [7, 8]
    with pytest.raises(flight.FlightUnauthenticatedError):
        client.do_get(flight.Ticket(topic.table)).read_all()
