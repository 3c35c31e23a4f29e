"""Settings and methods that TensorFlow dropped between 1.15 and 2.15."""

import functools
from types import SimpleNamespace
from typing import Any

import tensorflow as tf

from estimator_kit.compat.patches import Patch, Scope

_removed = functools.partial(Patch, scope=Scope.LEGACY, adds=True)
_NO_EFFECT = "It only tuned or measured speed, so it is accepted and has no effect"
_TUNING = _removed(
    "python.data.ops.options:OptimizationOptions.autotune,autotune_algorithm,autotune_buffers,"
    "autotune_cpu_budget,filter_with_random_uniform_fusion,hoist_random_uniform,map_vectorization",
    reason=_NO_EFFECT,
)
_STATISTICS = _removed("python.data.ops.options:Options.experimental_stats", reason=_NO_EFFECT)
_SHARDING = _removed(
    "python.data.ops.options:DistributeOptions.auto_shard", reason="Is now `auto_shard_policy`"
)
_RUN = _removed(
    "python.distribute.distribute_lib:StrategyBase.experimental_run_v2", reason="Is now `run`"
)
_UPDATES = [
    Patch(f"keras.engine.{name}:Layer.add_update", Scope.LEGACY, "It took `inputs`, to no effect")
    for name in ("base_layer", "base_layer_v1")
]


def restore() -> None:
    """Has the old settings and methods accepted again, most of them to no effect."""
    ignored = property(lambda _: SimpleNamespace(), lambda *_: None)
    for patch in (_TUNING, _STATISTICS):
        patch.set(*(ignored for _ in patch.names))
    _SHARDING.set(property(_shards, _set_sharding))
    _RUN.set(lambda strategy, *args, **kwargs: strategy.run(*args, **kwargs))
    for patch in _UPDATES:
        patch.wrap(lambda add, layer, updates, inputs=None: add(layer, updates))


def _shards(options: Any) -> bool:
    return options.auto_shard_policy != tf.data.experimental.AutoShardPolicy.OFF


def _set_sharding(options: Any, shards: bool) -> None:
    options.auto_shard_policy = tf.data.experimental.AutoShardPolicy["AUTO" if shards else "OFF"]
