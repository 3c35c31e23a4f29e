"""Spares a session the Python work of every run, and lets it choose its threads."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf import config_pb2

from estimator_kit.compat.patches import Patch, Scope

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_THREAD_POOLS = Patch(
    "$TF_OVERRIDE_GLOBAL_THREADPOOL",
    Scope.INSTALL,
    "Otherwise the first session's thread count holds for all",
)
_ONEDNN_PLANS = Patch(
    "$TF_MKL_OPTIMIZE_PRIMITIVE_MEMUSE",
    Scope.FAST,
    "Otherwise oneDNN plans each convolution's gradient anew in every step",
)


def device_count(kind: str) -> int:
    """Counts logical devices. Listing them would fix their settings before the user's code runs."""
    config = tf.config
    return sum(
        len(config.get_logical_device_configuration(x) or [x])
        for x in config.get_visible_devices(kind)
    )


def prepared_run(
    session: Any,
    fetches: Sequence[tf.Tensor],
    targets: Sequence[Any],
    feeds: Sequence[tf.Tensor] = (),
    on_this_thread: bool = False,
    substitutes: Mapping[str, str] | None = None,
) -> Callable[..., list[Any]]:
    """Returns a call that takes the feeds' arrays, and gives the fetches' values.

    Unlike `Session.make_callable`'s, it looks nothing up. `substitutes` maps the names of tensors
    to those that take their place in this call.
    """
    substitutes = substitutes or {}
    elements = map(session.graph.as_graph_element, targets)
    request = config_pb2.CallableOptions(
        feed=[tensor.name for tensor in feeds],
        fetch=[substitutes.get(tensor.name, tensor.name) for tensor in fetches],
        target=sorted({getattr(each, "op", each).name for each in elements}),
        run_options=config_pb2.RunOptions(inter_op_thread_pool=-1 if on_this_thread else 0),
    )
    for old, new in substitutes.items():
        request.tensor_connection.add(from_tensor=new, to_tensor=old)
    # `_do_call` adds the lines where the user made the failing op.
    prepared = session._do_call(session._make_callable_from_options, request)
    return functools.partial(session._do_call, prepared)


def allow_threads_per_session() -> None:
    """Lets each session have its own thread count. Call it before any device is made."""
    _THREAD_POOLS.set("true")  # Read once, by the first device.


def has_thread_settings() -> bool:
    """Returns whether the user has chosen a thread count for the process."""
    return bool(
        tf.config.threading.get_intra_op_parallelism_threads()
        or tf.config.threading.get_inter_op_parallelism_threads()
        or {"TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"} & os.environ.keys()
    )


def has_chosen_threads(config: Any) -> bool:
    """Returns whether the user has chosen threads, in this `ConfigProto` or for the process."""
    return bool(
        config.intra_op_parallelism_threads
        or config.inter_op_parallelism_threads
        or config.session_inter_op_thread_pool
        or has_thread_settings()
    )


def keep_convolution_plans() -> None:
    """Has oneDNN keep its plan for each shape of convolution, at the cost of memory."""
    _ONEDNN_PLANS.set("false")
