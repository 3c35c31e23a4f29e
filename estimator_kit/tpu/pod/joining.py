"""Finds the other hosts of a `pjrt://` TPU, waits for them, and starts JAX among them."""

import atexit
import contextlib
import socket
import threading
import time
from typing import NamedTuple

from estimator_kit.compat import servers
from estimator_kit.compat.tpu import accelerators, pods
from estimator_kit.contract.errors import Lost, UsageError
from estimator_kit.contract.wording import listing
from estimator_kit.topology import cluster as clusters
from estimator_kit.topology import environment, launched_hosts, loopback
from estimator_kit.topology.patience import USUAL_STALL_SECONDS, Patience
from estimator_kit.tpu.pod import links
from estimator_kit.tpu.pod.links import Link, Silent
from estimator_kit.tpu.pod.pod import RESTART, Pod

_USUAL_TIMEOUT_SECONDS = 1800.0
_GREETING_SECONDS = 5.0
_RETRY_SECONDS = 0.2
# How long a host that has got SIGTERM waits for a silent one. The first host may be saving.
_LAST_SECONDS_OF_THE_FIRST, _LAST_SECONDS_OF_THE_OTHERS = 30.0, 5.0

_pod: Pod | None = None
_joining = threading.Lock()


class _Hosts(NamedTuple):
    """The pod that this process is to join, and its own rank in it."""

    first: str
    """The first host's HOST:PORT."""
    rank: int
    names: list[str]
    is_on_loopback: bool
    own_devices: list[int] | None = None


def current() -> Pod | None:
    """Returns the pod that this process has joined, if any. It never waits."""
    return _pod


def join(
    platform: str, cpus: int, timeout: float | None = None, stall_timeout: float | None = None
) -> Pod | None:
    """Returns this process's pod, or None on a lone host. A process joins once.

    A timeout that is None comes from the environment, or else has its default.

    Raises:
        Lost: a host has not come in time, or the first one has frozen.
    """
    global _pod
    with _joining:
        if _pod is not None:
            if stall_timeout is not None:
                _pod.patience.stall_timeout = stall_timeout
            return _pod
        hosts = _hosts_from_cluster() or _hosts_from_launcher(platform)
        if hosts is None:
            return None
        if timeout is None:
            timeout = _seconds_in(environment.PEER_TIMEOUT, _USUAL_TIMEOUT_SECONDS)
        if stall_timeout is None:
            stall_timeout = _seconds_in(environment.STALL_TIMEOUT, USUAL_STALL_SECONDS)
        last = _LAST_SECONDS_OF_THE_OTHERS if hosts.rank else _LAST_SECONDS_OF_THE_FIRST
        _pod = _join(hosts, platform, cpus, timeout, Patience(stall_timeout, last))
        return _pod


def _seconds_in(variable: str, default: float) -> float:
    given = environment.text(variable)
    return environment.seconds(given, variable) if given else default


def _hosts_from_cluster() -> _Hosts | None:
    """Returns the trainers of TF_CONFIG or the like, if this task is one of several."""
    cluster = clusters.detect()
    if not (cluster and len(cluster.trainers) > 1 and cluster.task in cluster.trainers):
        return None
    if cluster.tasks("ps"):
        raise UsageError(f"A TPU has no parameter servers. Take `ps` out of {cluster.variable}.")
    names = [f"{task} at {cluster.address(task)}" for task in cluster.trainers]
    rank = cluster.trainers.index(cluster.task)
    is_on_loopback = loopback.are_all_loopback(map(cluster.address, cluster.trainers))
    return _Hosts(cluster.address(cluster.chief), rank, names, is_on_loopback)


def _hosts_from_launcher(platform: str) -> _Hosts | None:
    """Returns the hosts of a Slurm step or a TPU slice, if there are several."""
    found = launched_hosts.find(platform)
    if found is None:
        return None
    names = [f"host {each}" for each in range(found.total)]
    is_on_loopback = loopback.are_all_loopback([found.first])
    return _Hosts(found.first, found.rank, names, is_on_loopback, found.own_gpus)


def _join(hosts: _Hosts, platform: str, cpus: int, timeout: float, patience: Patience) -> Pod:
    """Connects the hosts, agrees on a port for JAX's coordinator, and starts JAX."""
    name, _, port = hosts.first.rpartition(":")
    name, count = name.strip("[]"), len(hosts.names)
    connect = _connect_to_first_host if hosts.rank else _accept_other_hosts
    connected = connect(hosts, (name, int(port)), timeout, patience)
    pod = Pod(hosts.rank, hosts.names, connected, patience)
    atexit.register(pod.leave)
    own = next(iter(connected.values())).socket.getsockname()[0].removeprefix("::ffff:")
    if hosts.rank:
        coordinator = links.start_relay(name, pod.share(None, "start"))
    else:
        with _listening((own, 0), hosts.is_on_loopback) as spare:
            free_port = spare.getsockname()[1]
        coordinator = f"[{own}]:{free_port}" if ":" in own else f"{own}:{free_port}"
        pod.share(free_port, "start")
    if hosts.is_on_loopback:
        servers.keep_nccl_on_loopback()
    accelerators.start_jax_among_hosts(
        coordinator,
        count,
        hosts.rank,
        own,
        cpus if platform == "cpu" else 1,
        hosts.own_devices,
        listens_everywhere=not hosts.is_on_loopback,
    )
    pods.keep_in_step(pod)
    return pod


def _listening(address: tuple[str, int], is_on_loopback: bool) -> socket.socket:
    """Opens the port at that address alone if the pod is on loopback, and else everywhere."""
    host, port = address
    if is_on_loopback:
        # IPv4 sorts first. A machine may list ::1 for localhost and yet have no IPv6.
        family, *_, place = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        return socket.create_server(place, family=family)
    if socket.has_dualstack_ipv6():
        return socket.create_server(("", port), family=socket.AF_INET6, dualstack_ipv6=True)
    return socket.create_server(("", port))


def _accept_other_hosts(
    hosts: _Hosts, address: tuple[str, int], timeout: float, patience: Patience
) -> dict[int, Link]:
    """Waits on the first host for all others, tells them who is absent, and returns their links."""
    try:
        listener = _listening(address, hosts.is_on_loopback)
    except OSError as error:
        raise UsageError(
            f"The first host cannot open its port, {address[1]}: {error.strerror}. End what uses "
            "it, or choose another."
        ) from None
    found: dict[int, Link] = {}
    deadline = time.monotonic() + timeout
    with listener:
        while True:
            absent = [x for i, x in enumerate(hosts.names) if i > 0 and i not in found]
            left = deadline - time.monotonic()
            if not absent or left <= 0:
                break
            listener.settimeout(left)
            # Any of these errors means that what connected is no host of this pod.
            with contextlib.suppress(OSError, EOFError, TypeError, ValueError, Silent):
                link = Link(listener.accept()[0], Patience(_GREETING_SECONDS, _GREETING_SECONDS))
                rank, count = link.receive(most_bytes=100)
                if count == len(hosts.names) and rank in range(1, count):
                    found[rank], link.patience = link, patience
                    link.start_heartbeat()
    for link in found.values():
        link.send(absent)
    if absent:
        raise _join_timed_out(absent, timeout)
    return found


def _connect_to_first_host(
    hosts: _Hosts, address: tuple[str, int], timeout: float, patience: Patience
) -> dict[int, Link]:
    """Keeps trying to reach the first host, and returns the link once all hosts have joined."""
    deadline, absent = time.monotonic() + timeout, hosts.names[:1]
    while absent and time.monotonic() < deadline:
        try:
            link = Link(socket.create_connection(address, _GREETING_SECONDS), patience)
            link.send([hosts.rank, len(hosts.names)])
            # From here on the first host keeps the deadline, for as long as its heartbeat lasts.
            absent = link.next_message()
            if not absent:
                link.start_heartbeat()
                return {0: link}
            break
        except Silent as silence:
            first = hosts.names[0].capitalize()
            raise Lost(f"{first} {silence}. {RESTART}") from None
        except (OSError, EOFError, ValueError):
            time.sleep(_RETRY_SECONDS)
    raise _join_timed_out(absent, timeout)


def _join_timed_out(absent: list[str], timeout: float) -> Lost:
    return Lost(
        f"Within {timeout:g} s, these hosts did not join: {listing(absent)}. Start the same "
        "command on every host, or raise --peer-timeout."
    )
