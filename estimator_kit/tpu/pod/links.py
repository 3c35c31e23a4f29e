"""The connections between a pod's first host and each of the others."""

import contextlib
import json
import selectors
import socket
import struct
import threading
from typing import Any

import numpy as np
import tensorflow as tf

_HEADER = struct.Struct("!Q")
# A machine that vanishes sends no reset. With these, its link fails after 30 s.
_KEEPALIVE = {"TCP_KEEPIDLE": 10, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 4, "TCP_USER_TIMEOUT": 30_000}


class Link:
    """Carries JSON values, which may hold arrays. Nothing that arrives is ever executed."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket, self._lock = connection, threading.Lock()
        self._incoming = connection.makefile("rb")
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in {"TCP_NODELAY": 1, **_KEEPALIVE}.items():
            if hasattr(socket, name):
                connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)

    def send(self, value: Any) -> None:
        """Does nothing once the link is broken, which its reader finds out."""
        parts: list[bytes] = []

        def described(array: Any) -> dict[str, Any]:
            parts.append(np.asarray(array).tobytes())
            return {"$array": [tf.as_dtype(array.dtype).name, array.shape]}

        text = json.dumps(value, default=described).encode()
        with self._lock, contextlib.suppress(OSError):
            for part in (text, *parts):
                self.socket.sendall(_HEADER.pack(len(part)) + part)

    def receive(self, most_bytes: int | None = None) -> Any:
        """Raises OSError, EOFError or ValueError if the other end is gone or no host."""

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
        if len(content := self._incoming.read(size)) < size:
            raise EOFError
        return content

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)


def lasting_route_to(host: str, port: int) -> str:
    """Returns a loopback address that leads there, and falls silent rather than closes.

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
            while data := (key := selector.select()[0][0]).fileobj.recv(1 << 16):  # type: ignore[union-attr]
                key.data.sendall(data)

    def accept() -> None:
        while True:
            threading.Thread(target=relay, args=listener.accept()[:1], daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return f"127.0.0.1:{listener.getsockname()[1]}"
