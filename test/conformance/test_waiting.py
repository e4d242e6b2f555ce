"""What an engine meets while it waits for a backfill. test/soak has the long waits."""

from engines.holder import Holder
from orders import Orders
from rows import assert_rows


def test_an_engine_reads_on_after_interim_answers(attach, reader, open_gateway, new_topic):
    orders = Orders(new_topic(prefix="open"))
    orders.upsert(range(10), "new")
    # It is never stopped, because an engine may call any of its catalogs in a later test.
    holder = Holder(open_gateway.port, seconds=0.3, interim_every=0.03)
    holder.start()
    engine = attach(reader, holder.url, sign_in=False)
    engine.wait_longer()
    assert_rows(engine.rows(orders.table()), orders.live)
    assert holder.abandoned == []
