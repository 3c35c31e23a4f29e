"""Finds a port that a library has opened in this process, and ties it to loopback. Linux only."""

import contextlib
import ipaddress
import os
import socket
import struct
from collections.abc import Iterator
from typing import NamedTuple

from estimator_kit.topology import loopback

_TABLES = "/proc/self/net"
_DESCRIPTORS = "/proc/self/fd"
# The kernel's codes for a socket's state.
_LISTENING = "0A"
_ESTABLISHED, _CONNECTING, _HALF_CLOSED = "01", "03", "08"


class _Socket(NamedTuple):
    state: str
    peer: str
    inode: str


def tie_to_loopback(port: int) -> bool:
    """Makes this process's sockets on a port accept connections from loopback only.

    Returns:
        Whether the process listens on that port.

    Raises:
        OSError: the system does not allow it.
    """
    listeners = {f"socket:[{x.inode}]" for x in _sockets_on(port) if x.state == _LISTENING}
    descriptors = list(_descriptors_for(listeners))
    for descriptor in descriptors:
        with socket.socket(fileno=os.dup(descriptor)) as listener:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
    return bool(descriptors)


def outside_peers(port: int) -> list[str]:
    """Returns the addresses other than loopback that are connected, or connecting, to a port."""
    states = (_ESTABLISHED, _CONNECTING, _HALF_CLOSED)
    peers = {each.peer for each in _sockets_on(port) if each.state in states}
    return sorted(peer for peer in peers if not loopback.is_loopback(peer))


def _sockets_on(port: int) -> Iterator[_Socket]:
    for name in {"tcp", "tcp6"}.intersection(os.listdir(_TABLES)):
        with open(os.path.join(_TABLES, name)) as table:
            rows = [line.split() for line in table.readlines()[1:]]
        for row in rows:
            own, peer, state, inode = row[1], row[2], row[3], row[9]
            if int(own.partition(":")[2], 16) == port:
                yield _Socket(state, _readable(peer.partition(":")[0]), inode)


def _readable(address: str) -> str:
    """Returns an IP address from the kernel's tables in its usual form.

    The tables show an address as 32-bit words, each in the machine's own byte order.
    """
    words = [int(address[start : start + 8], 16) for start in range(0, len(address), 8)]
    found = ipaddress.ip_address(struct.pack(f"={len(words)}I", *words))
    return str(getattr(found, "ipv4_mapped", None) or found)


def _descriptors_for(targets: set[str]) -> Iterator[int]:
    for name in os.listdir(_DESCRIPTORS):
        with contextlib.suppress(FileNotFoundError):  # It has been closed since.
            if os.readlink(os.path.join(_DESCRIPTORS, name)) in targets:
                yield int(name)
