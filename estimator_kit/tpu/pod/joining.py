"""Finds the other hosts of a `pjrt://` TPU, waits for them, and starts JAX among them."""

import atexit
import contextlib
import os
import socket
import threading
import time
from typing import NamedTuple

from estimator_kit.common import cluster as clusters
from estimator_kit.common import environment
from estimator_kit.compat.tpu import accelerators, pods
from estimator_kit.contract import Lost, UsageError, listing
from estimator_kit.tpu.pod import links
from estimator_kit.tpu.pod.links import Link
from estimator_kit.tpu.pod.pod import Pod

_USUAL_TIMEOUT_SECONDS = 1800.0
_GREETING_SECONDS = 5.0
_RETRY_SECONDS = 0.2

_joined: list[Pod] = []
_joining = threading.Lock()


class _Hosts(NamedTuple):
    first: str
    """Its HOST:PORT."""
    rank: int
    names: list[str]
    own_devices: list[int] | None = None


def current() -> Pod | None:
    return next(iter(_joined), None)


def join(platform: str, cpus: int, timeout: float | None = None) -> Pod | None:
    """Returns None on a lone host. A process joins once.

    Raises:
        Lost: a host has not come in time.
    """
    with _joining:
        if not _joined and (hosts := _of_the_cluster() or _as_jax_finds_them(platform)):
            _joined.append(_join(hosts, platform, cpus, _timeout() if timeout is None else timeout))
    return current()


def _timeout() -> float:
    given = environment.text(environment.PEER_TIMEOUT)
    return environment.seconds(given, environment.PEER_TIMEOUT) if given else _USUAL_TIMEOUT_SECONDS


def _of_the_cluster() -> _Hosts | None:
    cluster = clusters.detect()
    if not (cluster and cluster.trainers[1:] and cluster.task in cluster.trainers):
        return None
    if cluster.tasks("ps"):
        raise UsageError(f"A TPU has no parameter servers. Take `ps` out of {cluster.variable}.")
    names = [f"{task} at {cluster.address(task)}" for task in cluster.trainers]
    return _Hosts(cluster.address(cluster.chief), cluster.trainers.index(cluster.task), names)


def _as_jax_finds_them(platform: str) -> _Hosts | None:
    # Only `srun` starts several tasks. A batch script has SLURM_NTASKS too, and is alone.
    is_of_slurm = os.environ.get("SLURM_STEP_NUM_TASKS", "1") != "1"
    if not (is_of_slurm or platform == "tpu") or not (found := accelerators.hosts_that_jax_finds()):
        return None
    first, count, rank, own_devices = found
    return _Hosts(first, rank, [f"host {each}" for each in range(count)], own_devices)


def _join(hosts: _Hosts, platform: str, cpus: int, timeout: float) -> Pod:
    name, _, port = hosts.first.rpartition(":")
    name, count = name.strip("[]"), len(hosts.names)
    connect = _greet_the_first if hosts.rank else _await_the_others
    connected = connect(hosts, (name, int(port)), timeout)
    pod = Pod(hosts.rank, hosts.names, connected)
    atexit.register(pod.leave)
    own = next(iter(connected.values())).socket.getsockname()[0].removeprefix("::ffff:")
    if not hosts.rank:
        with _listening(0) as spare:
            coordinator = f"{f'[{own}]' if ':' in own else own}:{spare.getsockname()[1]}"
    coordinator = pod.share(None if hosts.rank else coordinator, "start")
    if hosts.rank:
        coordinator = links.lasting_route_to(name, int(coordinator.rpartition(":")[2]))
    cpus = cpus if platform == "cpu" else 1
    accelerators.start_jax_among_hosts(coordinator, count, hosts.rank, own, cpus, hosts.own_devices)
    pods.keep_in_step(pod)
    return pod


def _listening(port: int) -> socket.socket:
    if socket.has_dualstack_ipv6():
        return socket.create_server(("", port), family=socket.AF_INET6, dualstack_ipv6=True)
    return socket.create_server(("", port))


def _await_the_others(hosts: _Hosts, address: tuple[str, int], timeout: float) -> dict[int, Link]:
    try:
        listener = _listening(address[1])
    except OSError as error:
        raise UsageError(
            f"The first host cannot open its port, {address[1]}: {error.strerror}. End what uses "
            "it, or choose another."
        ) from None
    found: dict[int, Link] = {}
    deadline = time.monotonic() + timeout
    with listener:
        while absent := [x for i, x in enumerate(hosts.names) if i and i not in found]:
            if (left := deadline - time.monotonic()) <= 0:
                break
            listener.settimeout(left)
            with contextlib.suppress(OSError, EOFError, TypeError, ValueError):  # A stranger.
                link = Link(listener.accept()[0])
                link.socket.settimeout(_GREETING_SECONDS)
                rank, count = link.receive(most_bytes=100)
                link.socket.settimeout(None)
                if count == len(hosts.names) and rank in range(1, count):
                    found[rank] = link
    for link in found.values():
        link.send(absent)
    if absent:
        raise _never_came(absent, timeout)
    return found


def _greet_the_first(hosts: _Hosts, address: tuple[str, int], timeout: float) -> dict[int, Link]:
    deadline, absent = time.monotonic() + timeout, hosts.names[:1]
    while absent and time.monotonic() < deadline:
        try:
            link = Link(socket.create_connection(address, _GREETING_SECONDS))
            link.send([hosts.rank, len(hosts.names)])
            link.socket.settimeout(None)  # The first host keeps the time from here on.
            if not (absent := link.receive()):
                return {0: link}
            break
        except (OSError, EOFError, ValueError):
            time.sleep(_RETRY_SECONDS)
    raise _never_came(absent, timeout)


def _never_came(absent: list[str], timeout: float) -> Lost:
    return Lost(
        f"Within {timeout:g} s, these hosts did not join: {listing(absent)}. Start the same "
        "command on every host, or raise --peer-timeout."
    )
