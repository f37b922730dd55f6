import pytest
from kombu import Connection

pytestmark = pytest.mark.service


def test_a_message_is_acknowledged_unless_its_channel_has_closed(redis_url):
    with Connection(redis_url, transport="portal.server.redis_broker:RedisTransport") as connection:
        queue = connection.SimpleQueue("acknowledged")
        for number in (1, 2):
            queue.put(number)
        first, late = queue.get(timeout=60), queue.get(timeout=60)
        first.ack()
        late.channel.close()
        late.ack()
        again = connection.channel()
        assert again.basic_get("acknowledged").payload == 2
        assert again.basic_get("acknowledged") is None
