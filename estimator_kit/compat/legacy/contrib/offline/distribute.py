"""The constructors of `tf.contrib.distribute`, which counted GPUs where today's list them."""

from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.distribute import cross_device_ops as cross_device_ops_lib


def MirroredStrategy(
    devices: Any = None,
    num_gpus: int | None = None,
    num_gpus_per_worker: int | None = None,
    cross_device_ops: Any = None,
    auto_shard_dataset: bool = False,
    cross_tower_ops: Any = None,
) -> Any:
    """Returns today's MirroredStrategy, on a list or on a number of GPUs. 0 means the CPU."""
    counts = [count for count in (num_gpus, num_gpus_per_worker) if count is not None]
    if len(counts) > 1 or (counts and devices is not None):
        raise ValueError("Give only one of devices, num_gpus and num_gpus_per_worker.")
    if auto_shard_dataset:
        raise ValueError("auto_shard_dataset is not offered. Use Dataset.shard in the input_fn.")
    if counts:
        devices = [f"/device:GPU:{index}" for index in range(counts[0])] or ["/device:CPU:0"]
    return tf.distribute.MirroredStrategy(devices, cross_device_ops or cross_tower_ops)


def AllReduceCrossDeviceOps(
    all_reduce_alg: str = "nccl",
    num_packs: int = 1,
    agg_small_grads_max_bytes: int = 0,
    agg_small_grads_max_group: int = 10,
) -> Any:
    """Returns the all-reduce. The last two arguments only tuned packing, and have no effect."""
    return cross_device_ops_lib.AllReduceCrossDeviceOps(all_reduce_alg, num_packs)


def CollectiveAllReduceStrategy(num_gpus_per_worker: int = 0, communication: Any = None) -> Any:
    """Returns a MultiWorkerMirroredStrategy. The number must be that of the visible GPUs."""
    _require_all_gpus(num_gpus_per_worker)
    communication = communication or tf.distribute.experimental.CollectiveCommunication.AUTO
    return tf.distribute.experimental.MultiWorkerMirroredStrategy(communication)


def ParameterServerStrategy(num_gpus_per_worker: int = 0) -> Any:
    """Returns v1's ParameterServerStrategy. The number must be that of the visible GPUs."""
    _require_all_gpus(num_gpus_per_worker)
    return tf.distribute.experimental.ParameterServerStrategy()


def _require_all_gpus(wanted: int) -> None:
    visible = len(tf.config.get_visible_devices("GPU"))
    if wanted != visible:
        raise ValueError(
            f"num_gpus_per_worker is {wanted}, but this strategy uses all {visible} visible GPUs. "
            "Make the two agree, with CUDA_VISIBLE_DEVICES if need be."
        )
