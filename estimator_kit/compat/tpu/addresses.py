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
        """For a host's request without feeds, which is about to run in every step."""

    def close(self) -> None: ...


class Backend(Protocol):
    """The TPU behind one address."""

    @property
    def hosts(self) -> int: ...

    @property
    def cores_per_host(self) -> int: ...

    @property
    def pod(self) -> Pod | None:
        """Joins the other processes that are its hosts, if there are any."""

    def open(self, graph: tf.Graph, config: Any) -> Executor: ...


_backends: dict[str, Callable[[str], Backend]] = {}
_own_ports: set[str] = set()


def register(scheme: str, backend_for_address: Callable[[str], Backend]) -> None:
    _backends[scheme] = backend_for_address
    _SERVERS.wrap(_note_the_port)


def backend_for(address: str | None) -> Backend | None:
    scheme, separator, _ = (address or "").partition("://")
    return _backends[scheme](address or "") if separator and scheme in _backends else None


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
