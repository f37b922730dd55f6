from concurrent.futures import ThreadPoolExecutor

from kombu import Connection


def test_a_burst_of_messages_arrives_whole(tmp_path):
    folder = str(tmp_path / "broker")
    options = {
        "data_folder_in": folder,
        "data_folder_out": folder,
        "control_folder": str(tmp_path / "control"),
        "polling_interval": 0.001,
    }

    def connect():
        return Connection(transport="portal.server.broker:FileTransport", transport_options=options)

    def send(numbers):
        with connect() as connection:
            for number in numbers:
                connection.Producer().publish({"n": number}, routing_key="burst")

    with connect() as connection, ThreadPoolExecutor(2) as pool:
        queue = connection.SimpleQueue("burst", no_ack=True)
        senders = [pool.submit(send, range(start, 1000, 2)) for start in (0, 1)]
        received = [queue.get(timeout=120).payload["n"] for _ in range(1000)]
    assert [sender.exception() for sender in senders] == [None, None]
    assert sorted(received) == list(range(1000))
