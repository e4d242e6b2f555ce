"""The other tests sign in. These show that they have to, and that an open gateway asks nothing."""

import pytest
import requests

from orders import Orders
from rows import assert_rows


def test_an_open_gateway_needs_no_credential(attach, reader, open_gateway, new_topic):
    orders = Orders(new_topic(prefix="open"))
    orders.upsert(range(10), "new")
    orders.delete([3])
    engine = attach(reader, open_gateway.url, sign_in=False)
    assert_rows(engine.rows(orders.table()), orders.live)


def test_a_table_that_is_not_granted_cannot_be_read(engine, new_topic):
    orders = Orders(new_topic(prefix="payroll"))
    orders.upsert(range(10), "new")
    with pytest.raises(Exception, match=r"(?i)not allowed|forbidden|does not exist"):
        engine.rows(orders.table())


def test_a_load_and_a_file_need_a_credential(gateway, orders):
    orders.upsert([1], "new")
    file = gateway.snapshot(orders.table())["manifest-list"].removeprefix("s3://")
    table = f"v1/namespaces/live/tables/{orders.topic.table}"
    assert requests.get(f"{gateway.url}/{table}", timeout=60).status_code == 401
    assert requests.get(f"{gateway.url}/{file}", timeout=60).status_code == 403
