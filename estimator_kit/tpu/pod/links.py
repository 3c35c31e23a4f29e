"""The connections between a pod's first host and each of the others."""

import contextlib
import json
import selectors
import socket
import struct
import threading
import time
from typing import Any

import numpy as np
import tensorflow as tf

from estimator_kit.topology.patience import Patience

_TICK_SECONDS = 0.25
_MOST_BYTES_AT_ONCE = 1 << 20
_HEADER = struct.Struct("!Q")
# A machine that vanishes sends no reset. With these, its link fails after 30 s.
_KEEPALIVE = {"TCP_KEEPIDLE": 10, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 4, "TCP_USER_TIMEOUT": 30_000}


class Silent(Exception):
    """The other end has sent nothing for too long, not even its heartbeat."""


class Link:
    """A TCP connection between two hosts.

    It carries JSON values, which may hold arrays. Nothing that arrives is ever executed.
    """

    def __init__(self, connection: socket.socket, patience: Patience) -> None:
        self.socket, self.patience = connection, patience
        self._lock = threading.Lock()
        self._is_broken = False
        self._selector = selectors.DefaultSelector()
        self._selector.register(connection, selectors.EVENT_READ)
        connection.settimeout(None)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in {"TCP_NODELAY": 1, **_KEEPALIVE}.items():
            if hasattr(socket, name):
                connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)

    def send(self, value: Any) -> None:
        """Sends a value. It does nothing once the link is broken, which its reader finds out."""
        parts: list[bytes] = []

        def described(array: Any) -> dict[str, Any]:
            parts.append(np.asarray(array).tobytes())
            return {"$array": [tf.as_dtype(array.dtype).name, array.shape]}

        text = json.dumps(value, default=described).encode()
        with self._lock:
            try:
                for part in (text, *parts):
                    self.socket.sendall(_HEADER.pack(len(part)) + part)
            except OSError:
                self._is_broken = True

    def start_heartbeat(self) -> None:
        """Keeps sending None, by which the other end tells a busy host from a frozen one.

        TCP cannot: the kernel answers for a process that has stopped.
        """

        def beat() -> None:
            while not self._is_broken:
                self.send(None)
                time.sleep(_TICK_SECONDS)

        threading.Thread(target=beat, daemon=True).start()

    def next_message(self) -> Any:
        """Returns the next value that is no heartbeat. Raises what `receive` does."""
        while (value := self.receive()) is None:
            pass
        return value

    def receive(self, most_bytes: int | None = None) -> Any:
        """Returns the next value.

        Raises:
            OSError, EOFError, ValueError: the other end is gone, or is no host.
            Silent: the patience is exhausted.
        """

        def part() -> bytes:
            (size,) = _HEADER.unpack(self._read(_HEADER.size))
            if most_bytes and size > most_bytes:
                raise EOFError
            return self._read(size)

        def restored(fields: dict[str, Any]) -> Any:
            if "$array" not in fields:
                return fields
            dtype, shape = fields["$array"]
            return np.frombuffer(part(), tf.as_dtype(dtype).as_numpy_dtype).reshape(shape)

        return json.loads(part(), object_hook=restored)

    def _read(self, size: int) -> bytes:
        pieces = []
        while size:
            self._wait_for_data()
            piece = self.socket.recv(min(size, _MOST_BYTES_AT_ONCE))
            if not piece:
                raise EOFError
            pieces.append(piece)
            size -= len(piece)
        return b"".join(pieces)

    def _wait_for_data(self) -> None:
        # Ticks rather than a clock, which would also count the time that a whole job is suspended.
        ticks = 0
        while not self._selector.select(_TICK_SECONDS):
            ticks += 1
            if self.patience.is_exhausted(ticks * _TICK_SECONDS):
                raise Silent(f"has not answered for {ticks * _TICK_SECONDS:g} s (--stall-timeout)")

    def close(self) -> None:
        """Shuts the connection down, which ends the reads at both of its ends."""
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)


def start_relay(host: str, port: int) -> str:
    """Returns a loopback address that forwards to the port, and stays open when that closes.

    JAX aborts the process as soon as its coordinator's connection closes.
    """
    listener = socket.create_server(("127.0.0.1", 0))
    kept_open = []

    def relay(near: socket.socket) -> None:
        with contextlib.suppress(OSError), socket.create_connection((host, port)) as far:
            kept_open.append(near)
            selector = selectors.DefaultSelector()
            selector.register(near, selectors.EVENT_READ, far)
            selector.register(far, selectors.EVENT_READ, near)
            while True:
                key, _ = selector.select()[0]
                data = key.fileobj.recv(1 << 16)  # type: ignore[union-attr]
                if not data:
                    break
                key.data.sendall(data)

    def accept() -> None:
        while True:
            near, _ = listener.accept()
            threading.Thread(target=relay, args=(near,), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return f"127.0.0.1:{listener.getsockname()[1]}"
