"""One command on one channel of a persistent connection."""

import queue
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import Enum, auto

import paramiko

from clusters.errors import ClusterError, CommandInterrupted
from clusters.transports.base import Output
from clusters.transports.limits import READ_SIZE, SESSION_PAUSE, Capture, no_free_session_error
from clusters.transports.ssh_link import Link

# sshd holds the streams open for whatever the shell left running, such as a start-up file's
# daemon. So once the shell has exited, this many seconds of silence end the command too.
LINGER = 3.0
BROKEN = "The connection to the cluster broke, or its shell was killed, during a command."


class CommandStage(Enum):
    WANTS_INPUT = auto()
    STREAM_ENDED = auto()


class Command:
    """Any paramiko call can block for good on a frozen server, so threads of our own make them.

    The caller's thread only reads `stdin` and waits for those threads, which makes its deadline
    hard. They end when the channel or the connection closes.
    """

    def __init__(self, link: Link, command: str, capture: Capture) -> None:
        self._link, self._command, self._capture = link, command, capture
        self._channel: paramiko.Channel | None = None
        self._refused = False
        self._over = threading.Event()
        self._steps: queue.SimpleQueue[CommandStage | ClusterError] = queue.SimpleQueue()
        self._input: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()

    def run(self, stdin: Iterable[bytes]) -> Output:
        self._start_thread(self._start_and_feed)
        try:
            return self._follow(stdin)
        except CommandInterrupted:
            if self._refused and not self._channel and self._link.is_active():
                raise no_free_session_error() from None
            raise
        finally:
            self._over.set()
            self._input.put(None)
            if self._channel:
                self._start_thread(self._release, self._channel)

    def _follow(self, stdin: Iterable[bytes]) -> Output:
        chunks = iter(stdin)
        open_streams = 2
        while open_streams:
            exited, size = self._exit_code >= 0, self._capture.size
            patience = min(LINGER, self._capture.time_left())
            try:
                step = self._steps.get(timeout=patience)
            except queue.Empty:
                if exited and patience == LINGER and size == self._capture.size:
                    break
                continue
            if isinstance(step, ClusterError):
                raise step
            if step is CommandStage.WANTS_INPUT:
                self._input.put(next(chunks, None))
            else:
                open_streams -= 1
        return self._capture.output(self._exit_code)

    @property
    def _exit_code(self) -> int:
        return self._channel.exit_status if self._channel else -1

    def _start_thread(self, work: Callable[..., None], *arguments: object) -> None:
        def guarded() -> None:
            try:
                work(*arguments)
            except ClusterError as error:
                self._steps.put(error)
            except Exception:  # paramiko passes on whatever ended its reading thread
                self._steps.put(CommandInterrupted(BROKEN))

        threading.Thread(target=guarded, daemon=True).start()

    def _start_and_feed(self) -> None:
        channel = self._channel = self._open()
        if channel is None:
            return
        if self._over.is_set():  # it opened too late, and nobody else will close it
            channel.close()
            return
        channel.exec_command(self._command)
        self._start_thread(self._drain, channel, channel.recv, self._capture.stdout)
        self._start_thread(self._drain, channel, channel.recv_stderr, self._capture.stderr)
        with suppress(OSError, EOFError):  # a command need not read all of its input
            while (chunk := self._next_input()) is not None:
                # paramiko's sendall copies the whole remainder for every packet.
                for start in range(0, len(chunk), READ_SIZE):
                    channel.sendall(chunk[start : start + READ_SIZE])
            if not self._over.is_set():
                channel.shutdown_write()

    def _next_input(self) -> bytes | None:
        self._steps.put(CommandStage.WANTS_INPUT)
        return self._input.get()

    def _open(self) -> paramiko.Channel | None:
        while True:
            try:
                return self._link.open_session()
            except paramiko.SSHException:
                # Not only ChannelException: threads that are refused together share one of those.
                if not self._link.is_active():
                    raise
                self._refused = True
            if self._over.wait(SESSION_PAUSE):
                return None

    def _drain(
        self, channel: paramiko.Channel, receive: Callable[[int], bytes], stream: bytearray
    ) -> None:
        while data := receive(READ_SIZE):
            self._capture.add(stream, data)
        if channel.recv_exit_status() < 0 or not (channel.eof_received or self._link.is_active()):
            raise CommandInterrupted(BROKEN)
        self._steps.put(CommandStage.STREAM_ENDED)

    def _release(self, channel: paramiko.Channel) -> None:
        if not channel.exit_status_ready():
            # Left alone, a hung command would keep one of the connection's few sessions. paramiko
            # has no call for this request (RFC 4254, 6.9); OpenSSH obeys it from version 7.9.
            request = paramiko.Message()
            request.add_byte(paramiko.common.cMSG_CHANNEL_REQUEST)
            request.add_int(channel.remote_chanid)
            request.add("signal", False, "KILL")
            self._link._send_user_message(request)  # type: ignore[attr-defined]
        channel.close()
