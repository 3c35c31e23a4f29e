"""Stands where the glue between Estimator and `tf.distribute` strategies was."""

from typing import Any


def init_run_config(config: Any, tf_config: Any) -> None:
    raise NotImplementedError(
        "RunConfig(train_distribute=..., eval_distribute=...) needs a module that TensorFlow "
        "has removed. Leave these arguments out, or use TensorFlow 2.15."
    )


def should_run_distribute_coordinator(config: Any) -> bool:
    """Only a strategy needs the coordinator, and `init_run_config` admits none."""
    return False
