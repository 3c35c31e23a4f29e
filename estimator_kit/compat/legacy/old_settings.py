"""Settings and methods that TensorFlow dropped between 1.15 and 2.15."""

import functools
import inspect
from collections.abc import Callable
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
_MOMENTS = Patch(
    "keras.layers.normalization.batch_normalization:BatchNormalizationBase.__init_subclass__",
    Scope.LEGACY,
    "Subclasses that average across TPU cores override methods that have since got a mask",
)
_APPLY = Patch("keras.engine.base_layer:Layer.apply", Scope.LEGACY, "2.8 had it", adds=True)
_APPLY_V1 = Patch("keras.engine.base_layer_v1:Layer.apply", Scope.LEGACY, "2.8 had it", adds=True)
_PREDICT = Patch(
    "keras.engine.sequential:Sequential.predict_proba,predict_classes",
    Scope.LEGACY,
    "2.5 had them",
    adds=True,
)


def restore() -> None:
    """Has the old settings and methods accepted again, most of them to no effect."""
    ignored = property(lambda _: SimpleNamespace(), lambda *_: None)
    for patch in (_TUNING, _STATISTICS):
        patch.set(*(ignored for _ in patch.names))
    _SHARDING.set(property(_shards, _set_sharding))
    _RUN.set(lambda strategy, *args, **kwargs: strategy.run(*args, **kwargs))
    for patch in _UPDATES:
        patch.wrap(lambda add, layer, updates, inputs=None: add(layer, updates))
    _MOMENTS.set(classmethod(_accept_masks))
    for patch in (_APPLY, _APPLY_V1):
        patch.set(lambda self, *args, **kwargs: self(*args, **kwargs))
    _PREDICT.set(_predict_proba, _predict_classes)


def _shards(options: Any) -> bool:
    return options.auto_shard_policy != tf.data.experimental.AutoShardPolicy.OFF


def _set_sharding(options: Any, shards: bool) -> None:
    options.auto_shard_policy = tf.data.experimental.AutoShardPolicy["AUTO" if shards else "OFF"]


def _accept_masks(cls: type) -> None:
    """Lets a new subclass of batch norm keep overrides that take no mask."""
    for name in ("_moments", "_calculate_mean_and_var"):
        method = vars(cls).get(name)
        if method and "mask" not in inspect.signature(method).parameters:
            setattr(cls, name, _without_mask(method))


def _without_mask(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def adapted(*args: Any, mask: Any = None, **kwargs: Any) -> Any:
        return method(*args, **kwargs)  # Batch norm paid no attention to masks.

    return adapted


def _predict_proba(model: Any, x: Any, batch_size: int = 32, verbose: int = 0) -> Any:
    return model.predict(x, batch_size, verbose)


def _predict_classes(model: Any, x: Any, batch_size: int = 32, verbose: int = 0) -> Any:
    scores = model.predict(x, batch_size, verbose)
    return scores.argmax(axis=-1) if scores.shape[-1] > 1 else (scores > 0.5).astype("int32")
