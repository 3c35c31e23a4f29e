"""Brings back the public names that `tf.keras` has lost since 1.15. Most lasted into 2.x."""

import functools
import importlib
from typing import Any

import tensorflow as tf
from tensorflow.python.saved_model import constants

from estimator_kit.compat.legacy import keras_layout
from estimator_kit.compat.legacy.originals import functions
from estimator_kit.compat.legacy.releases import lost_functions, lost_layers, mixed_precision
from estimator_kit.compat.legacy.views import View
from estimator_kit.compat.patches import Patch, Scope

_lost = functools.partial(Patch, scope=Scope.TF1, reason="1.15 had them", adds=True)
_EXPERIMENTAL = _lost(
    "tensorflow:compat.v1.keras.experimental.LinearCosineDecay,NoisyLinearCosineDecay,"
    "PeepholeLSTMCell,terminate_keras_multiprocessing_pools"
)
_EXPORTS = _lost(
    "tensorflow:compat.v1.keras.experimental.export_saved_model,load_from_saved_model",
    reason="1.15 had them. They need `install-contrib`",
)
_UTILITIES = _lost("tensorflow:compat.v1.keras.utils.HDF5Matrix,multi_gpu_model")
_SERIALIZING = Patch(
    "tensorflow:compat.v1.keras.utils.serialize_keras_object,deserialize_keras_object",
    Scope.TF1,
    "They were what is now `utils.legacy`, with other arguments and plainer configs",
)
_PRECISION = _lost("tensorflow:compat.v1.keras.mixed_precision.experimental", reason="1.15 had it")


def restore() -> None:
    """Adds each name to its module."""
    source = f"{keras_layout.package()}.src"
    schedules = importlib.import_module(f"{source}.optimizers.schedules.learning_rate_schedule")
    _EXPERIMENTAL.set(
        schedules.LinearCosineDecay,
        schedules.NoisyLinearCosineDecay,
        lost_layers.PeepholeLSTMCell,
        lost_functions.terminate_keras_multiprocessing_pools,
    )
    lost_layers.make_loadable()
    _EXPORTS.set(*(functools.partial(_call_original, name) for name in _EXPORTS.names))
    _UTILITIES.set(lost_functions.HDF5Matrix, lost_functions.multi_gpu_model)
    _SERIALIZING.set(*(getattr(tf.keras.utils.legacy, name) for name in _SERIALIZING.names))
    precision = View(
        "tensorflow.keras.mixed_precision.experimental",
        mixed_precision,
        global_policy=tf.keras.mixed_precision.global_policy,
        set_policy=_set_policy,
    )
    _PRECISION.set(precision)


def _call_original(name: str, /, *args: Any, **kwargs: Any) -> Any:
    module = "tensorflow.python.keras.saving.saved_model_experimental"
    original, source = functions.load(module, name), f"{keras_layout.package()}.src"
    # Its lazy imports would give it the stale copy of Keras inside TensorFlow.
    original.__globals__.update(
        constants=View("constants", constants, SAVED_MODEL_FILENAME_JSON="saved_model.json"),
        metrics_lib=tf.keras.metrics,
        model_from_json=tf.keras.models.model_from_json,
        models_lib=importlib.import_module(f"{source}.models"),
        sequential=importlib.import_module(f"{source}.engine.sequential"),
    )
    return original(*args, **kwargs)


def _set_policy(policy: Any) -> None:
    """Sets the dtypes of new layers. In graph mode that needs `enable_v2_dtype_behavior`."""
    if policy is not None or tf.keras.mixed_precision.global_policy().compute_dtype:
        tf.keras.mixed_precision.set_global_policy(policy)
