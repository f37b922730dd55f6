"""Kombu's Redis transport, for a worker that outlives a restart of Redis."""

from kombu.transport import redis


class RedisChannel(redis.Channel):
    def basic_ack(self, delivery_tag: str, multiple: bool = False) -> None:
        """A task may start after its channel has closed. The stock channel then ends the worker.

        Without the acknowledgement the message may come again, which every task allows.
        """
        if not self.closed:
            super().basic_ack(delivery_tag, multiple)


class RedisTransport(redis.Transport):
    Channel = RedisChannel
