"""Tells whether addresses lead only to this machine's loopback interface."""

import ipaddress
from collections.abc import Iterable

_NAMES = (
    "localhost",
    "localhost.localdomain",
    "localhost4",
    "localhost6",
    "ip6-localhost",
    "ip6-loopback",
)


def are_all_loopback(addresses: Iterable[str]) -> bool:
    """Returns whether the host of every HOST:PORT is a loopback name or address."""
    return all(is_loopback(address.rpartition(":")[0]) for address in addresses)


def is_loopback(host: str) -> bool:
    """Returns whether a host is written as loopback, such as `localhost` or `[::1]`.

    It looks no name up. Many machines resolve their own name to 127.0.1.1, while other machines
    reach them by that name.
    """
    name = host.strip("[]").lower().removesuffix(".")
    if name in _NAMES or name.endswith(".localhost"):
        return True
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        return False
    if isinstance(address, ipaddress.IPv6Address) and address.ipv4_mapped:
        return address.ipv4_mapped.is_loopback
    return address.is_loopback
