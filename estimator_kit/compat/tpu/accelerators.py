"""Keeps TensorFlow and JAX, which share a process, out of each other's way."""

import functools
import glob
import os
from typing import Any

import tensorflow as tf
from tensorflow.python.client import session as session_lib
from tensorflow.python.eager import context

from estimator_kit.contract import UsageError


@functools.cache
def keep_from_tensorflow() -> None:
    """TensorFlow takes nearly all memory of each GPU that it sees, for the life of the process."""
    seen = [each for each in tf.config.get_visible_devices() if each.device_type != "CPU"]
    try:
        for kind in {each.device_type for each in seen}:
            tf.config.set_visible_devices([], kind)
    except RuntimeError:
        raise UsageError(
            f"TensorFlow has already taken {seen[0].name}, which pjrt:// needs. Begin the program "
            f"with tf.config.set_visible_devices([], {seen[0].device_type!r})."
        ) from None
    construct = session_lib.BaseSession.__init__

    # A session with a config of its own ignores which devices are visible.
    @functools.wraps(construct)
    def on_the_cpu(session: Any, target: str = "", graph: Any = None, config: Any = None) -> None:
        own = tf.compat.v1.ConfigProto()
        own.CopyFrom(context.context().config if config is None else config)
        own.device_count["GPU"] = 0
        construct(session, target, graph, own)

    session_lib.BaseSession.__init__ = on_the_cpu


def spare_the_metadata_server() -> None:
    """JAX starts libtpu wherever it is installed, which then asks a cloud host about its chips."""
    if not glob.glob("/dev/accel[0-9]*") and not glob.glob("/dev/vfio/[0-9]*"):
        os.environ.setdefault("TPU_SKIP_MDS_QUERY", "1")


def new_cpu_devices(count: int) -> list[Any]:
    """JAX's own number of CPU devices is fixed once anything in the process has used it."""
    from jaxlib import xla_client

    return xla_client.make_cpu_client(num_devices=count).devices()
