"""Keeps TensorFlow and JAX, which share a process, out of each other's way."""

import atexit
import ctypes
import functools
import glob
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import context

from estimator_kit.compat.legacy import gpu_options
from estimator_kit.compat.patches import Patch, Scope
from estimator_kit.contract.errors import UsageError

_NO_GPU = Patch(
    "python.client.session:BaseSession.__init__",
    Scope.BACKEND,
    "Leaves the GPUs to `pjrt://gpu`, as a session's own config ignores which are visible",
)
_NO_METADATA = Patch(
    "$TPU_SKIP_MDS_QUERY",
    Scope.BACKEND,
    "On a machine without chips, libtpu would ask a cloud host about them",
)
_GLOO = Patch(
    "jaxlib._jax:make_gloo_tcp_collectives",
    Scope.POD,
    "Uses the address by which the hosts have met, as a machine's name may lead nowhere",
    since=(2, 20),
)
_CPU_DEVICES = Patch(
    "jax:config.jax_num_cpu_devices",
    Scope.POD,
    "Gives each host of `pjrt://cpu` its number of devices",
    since=(2, 20),
)
_PREEMPTION = Patch(
    "jax:config.jax_enable_preemption_service",
    Scope.POD,
    "Is turned off, as it would take SIGTERM",
    since=(2, 20),
)
_SHUTDOWN = Patch(
    "jax._src.distributed:global_state.client,service",
    Scope.POD,
    "Are never shut down, as that waits for every host, and aborts if one has gone",
    since=(2, 20),
)
_LONG_AGO_SECONDS = 365 * 24 * 3600


@functools.cache
def hide_from_tensorflow() -> None:
    """Hides all accelerators. TensorFlow would take their memory for the life of the process."""
    seen = [each for each in tf.config.get_visible_devices() if each.device_type != "CPU"]
    is_taken = bool(seen) and gpu_options.has_made_the_gpus()
    try:
        for kind in {each.device_type for each in seen}:
            tf.config.set_visible_devices([], kind)
    except RuntimeError:
        is_taken = True
    if is_taken:
        raise UsageError(
            f"TensorFlow has already taken {seen[0].name}, which pjrt:// needs. Begin the program "
            f"with tf.config.set_visible_devices([], {seen[0].device_type!r})."
        )
    _NO_GPU.wrap(_on_the_cpu)


def _on_the_cpu(
    construct: Any, session: Any, target: str = "", graph: Any = None, config: Any = None
) -> None:
    """Makes a session whose config has no GPUs."""
    own = tf.compat.v1.ConfigProto()
    own.CopyFrom(context.context().config if config is None else config)
    own.device_count["GPU"] = 0
    construct(session, target, graph, own)


def skip_metadata_query() -> None:
    """Stops libtpu from asking a cloud metadata server, on a machine that has no TPU chips."""
    if not glob.glob("/dev/accel[0-9]*") and not glob.glob("/dev/vfio/[0-9]*"):
        _NO_METADATA.set("1")


def new_cpu_devices(count: int) -> list[Any]:
    """Makes CPU devices. JAX's own number of them is fixed once anything has used it."""
    from jaxlib import xla_client

    return xla_client.make_cpu_client(num_devices=count).devices()


def start_jax_among_hosts(
    coordinator: str,
    count: int,
    rank: int,
    own_address: str,
    cpus: int,
    devices: list[int] | None,
    listens_everywhere: bool,
) -> None:
    """Joins JAX to the other hosts, without its own watch over them.

    The pod watches its hosts by itself. JAX would abort the process at the loss of one.
    """
    import jax
    from jax._src import distributed, xla_bridge

    if xla_bridge.backends_are_initialized():
        raise UsageError(
            "JAX has started on this host alone. Make the TPU's RunConfig before you use JAX."
        )
    with _CPU_DEVICES.applying():
        jax.config.update("jax_num_cpu_devices", cpus)
    with _PREEMPTION.applying():
        jax.config.update("jax_enable_preemption_service", False)
    _GLOO.wrap(lambda make, **given: make(**given, hostname=own_address))
    jax.distributed.initialize(
        coordinator,
        count,
        rank,
        devices,
        cluster_detection_method="deactivate",
        initialization_timeout=_LONG_AGO_SECONDS,
        heartbeat_timeout_seconds=_LONG_AGO_SECONDS,
        coordinator_bind_address=None if listens_everywhere else coordinator,
    )

    @atexit.register
    def never_shut_down() -> None:
        """Leaks JAX's client and service.

        A shutdown waits for all hosts, and aborts if one is gone.
        """
        for name in _SHUTDOWN.names:
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(getattr(distributed.global_state, name)))
        _SHUTDOWN.set(None, None)
