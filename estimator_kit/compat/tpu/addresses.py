"""Lets a back end own TPU addresses such as `virtual://8`, and says which one serves an address."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import tensorflow as tf

from estimator_kit.compat.patches import Patch, Scope
from estimator_kit.compat.tpu.pods import Pod
from estimator_kit.topology import address_syntax

_SERVERS = Patch(
    "python.training.server_lib:Server.__init__",
    Scope.BACKEND,
    "Notes the port of a server in this process, which `run --tpu` must not take for a TPU",
)


class RunRequest(NamedTuple):
    """One `Session.run`, with its tensors and ops given by name."""

    fetches: tuple[str, ...]
    targets: tuple[str, ...]
    feeds: Mapping[str, Any]
    options: Any
    run_metadata: Any


class Executor(Protocol):
    """Runs one graph in place of a session."""

    def run(self, request: RunRequest) -> list[Any]:
        """Returns the values of the fetches. Several threads call this at once."""

    def prepare(self, request: RunRequest) -> Callable[[], object]:
        """Returns a call for a request without feeds, which the host will run in every step."""

    def close(self) -> None:
        """Frees the session's resources, and cancels its runs that are under way."""


class Backend(Protocol):
    """The TPU behind one address."""

    @property
    def hosts(self) -> int:
        """How many hosts the TPU has."""

    @property
    def cores_per_host(self) -> int:
        """How many cores each host has."""

    @property
    def pod(self) -> Pod | None:
        """The processes that are its hosts, or None if there is only this one. It joins them."""

    def open(self, graph: tf.Graph, config: Any) -> Executor:
        """Returns an executor for one session of the graph. `config` is its ConfigProto."""


_backends: dict[str, Callable[[str], Backend]] = {}
_own_ports: set[str] = set()


def register(scheme: str, backend_for_address: Callable[[str], Backend]) -> None:
    """Makes a back end serve the addresses that begin with `scheme://`."""
    _backends[scheme] = backend_for_address
    _SERVERS.wrap(_note_the_port)


def backend_for(address: str | None) -> Backend | None:
    """Returns the back end for an address, or None if its scheme is not registered."""
    if address is None:
        return None
    scheme, separator, _ = address.partition("://")
    return _backends[scheme](address) if separator and scheme in _backends else None


def destination(asked: Any) -> str | None:
    """Returns the back end's address for one that a program asks for, or None if TF serves it."""
    if not isinstance(asked, str | bytes | None):
        return None
    address = tf.compat.as_str(asked or "")
    scheme, separator, _ = address.partition("://")
    host = address_syntax.override_address()
    if separator and scheme in _backends:
        return host or address
    if separator and (scheme != "grpc" or address.rpartition(":")[2] in _own_ports):
        return None
    return host


def _note_the_port(construct: Any, server: Any, *args: Any, **kwargs: Any) -> None:
    construct(server, *args, **kwargs)
    _own_ports.add(tf.compat.as_str(server.target).rpartition(":")[2])
