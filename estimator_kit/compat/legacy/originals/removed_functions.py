"""Small functions of 1.15 that `tf.contrib` offered, made from what TensorFlow has today."""

import functools
import getpass
import time
from typing import Any

import tensorflow as tf
from tensorflow.python.autograph.impl import api as autograph
from tensorflow.python.ops import summary_ops_v2
from tensorflow.tsl.profiler.protobuf import trace_events_pb2  # noqa: F401 (It is `tpu.profiler`.)


def converted_call(
    f: Any, options: Any, args: Any, kwargs: Any, caller_fn_scope: Any = None
) -> Any:
    """Calls a function through AutoGraph. Today's takes the same arguments in another order."""
    return autograph.converted_call(f, args, kwargs, caller_fn_scope, options)


def create_db_writer(
    db_uri: Any,
    experiment_name: Any = None,
    run_name: Any = None,
    user_name: Any = None,
    name: str | None = None,
) -> Any:
    """Returns a writer of summaries to SQLite. The names default to the date, time and login."""
    initialize = functools.partial(
        _open_database,
        db_uri=db_uri,
        experiment_name=time.strftime("%Y-%m-%d") if experiment_name is None else experiment_name,
        run_name=time.strftime("%H:%M:%S") if run_name is None else run_name,
        user_name=getpass.getuser() if user_name is None else user_name,
    )
    with tf.device("cpu:0"):
        resource = tf.raw_ops.SummaryWriter(shared_name=name)
        return summary_ops_v2._LegacyResourceSummaryWriter(resource, initialize)


def _open_database(writer: Any, **settings: Any) -> Any:
    return tf.raw_ops.CreateSummaryDbWriter(writer=writer, **settings)


def DeleteStatSummarizer(summarizer: Any) -> None:
    """Does nothing, as Python now frees a summarizer by itself."""


class MultiWorkerAllReduce(tf.distribute.ReductionToOneDevice):
    """Sums on one device. The arguments only chose a route for the same sum, and have no effect."""

    def __init__(
        self,
        worker_devices: Any,
        num_gpus_per_worker: int,
        all_reduce_spec: Any = None,
        num_packs: int = 0,
        agg_small_grads_max_bytes: int = 0,
        agg_small_grads_max_group: int = 10,
    ) -> None:
        super().__init__()
