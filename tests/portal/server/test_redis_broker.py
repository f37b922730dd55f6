import pytest
from kombu import Connection

from tests.services.redis import Redis

pytestmark = pytest.mark.service


def test_a_message_is_acknowledged_unless_its_connection_was_lost():
    with Redis() as server:
        connection = Connection(server.url, transport="portal.server.redis_broker:RedisTransport")
        queue = connection.SimpleQueue("work")
        for number in (1, 2):
            queue.put(number)
        first, late = queue.get(timeout=60), queue.get(timeout=60)
        first.ack()
        assert queue.channel.client.hlen("unacked") == 1
    connection.collect()  # as a worker does before it connects again
    late.ack()
    assert late.acknowledged
