"""Tells whether a TensorFlow server is there. TensorFlow's own calls wait for ever if not."""

import socket
import time

_CONNECT_SECONDS = 3.0
SILENCE_SECONDS = 30.0
"""A machine that has not answered for this long is gone."""


class Port:
    """A server's HOST:PORT, with a record of whether it has answered."""

    def __init__(self, address: str) -> None:
        host, _, port = address.rpartition(":")
        self._address = host.strip("[]"), int(port)
        self._answered_at: float | None = None
        self._refusals = 0

    def answers(self) -> bool:
        """Tries to connect, and returns whether that worked."""
        try:
            socket.create_connection(self._address, _CONNECT_SECONDS).close()
        except (OSError, UnicodeError) as error:
            if isinstance(error, ConnectionRefusedError):
                self._refusals += 1
            return False
        self._answered_at, self._refusals = time.monotonic(), 0
        return True

    @property
    def is_lost(self) -> bool:
        """Whether it answered once and no longer does, by the calls to `answers` so far.

        One that never answered may still be starting.
        """
        if self._answered_at is None:
            return False
        return self._refusals > 1 or time.monotonic() - self._answered_at > SILENCE_SECONDS
