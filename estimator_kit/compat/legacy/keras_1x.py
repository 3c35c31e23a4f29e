"""Gives Keras 2 the variable names and the methods that it had in TensorFlow 1.15."""

import contextlib
import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy.views import View
from estimator_kit.compat.patches import Patch, Scope

_CELL_SCOPE = Patch(
    "keras.layers.rnn.base_rnn:backend",
    Scope.TF1,
    "1.15's checkpoints name a cell's variables after its layer alone, as in `lstm/kernel`",
)
_STACKED_CELL_SCOPE = Patch(
    "keras.layers.rnn.stacked_rnn_cells:backend",
    Scope.TF1,
    "Names stacked cells' variables as 1.15 did",
)
_SNAKE_CASE = Patch(
    "keras.utils.generic_utils:to_snake_case",
    Scope.TF1,
    "In 1.15's checkpoints, ConvLSTM2D is `conv_lst_m2d`",
)
_MOMENTS = Patch(
    "keras.layers.normalization.batch_normalization:BatchNormalizationBase.__init_subclass__",
    Scope.TF1,
    "Subclasses that average across TPU cores override methods that have since got a mask",
)
_LAMBDA = Patch(
    "keras.layers.core.lambda_layer:Lambda._check_variables",
    Scope.TF1,
    "It refuses variables made inside a Lambda, which the graph's collections keep track of",
)
_APPLY = Patch("keras.engine.base_layer:Layer.apply", Scope.TF1, "1.15 had it", adds=True)
_APPLY_V1 = Patch("keras.engine.base_layer_v1:Layer.apply", Scope.TF1, "1.15 had it", adds=True)
_PREDICT = Patch(
    "keras.engine.sequential:Sequential.predict_proba,predict_classes",
    Scope.TF1,
    "1.15 had them",
    adds=True,
)
_REDUCTION = Patch(
    "tensorflow:compat.v1.keras.losses.Reduction",
    Scope.TF1,
    "Libraries for both 1.x and 2.x, such as Lattice, ask for it",
    adds=True,
)


def restore() -> None:
    """Patches each Keras 2 that is loaded to name and behave as in 1.15."""
    for patch in (_CELL_SCOPE, _STACKED_CELL_SCOPE):
        with patch.applying() as modules:
            for module in modules:
                module.backend = View("backend", module.backend, name_scope=contextlib.nullcontext)
    _SNAKE_CASE.wrap(lambda convert, name: convert(re.sub(r"(?<=[^_])(?=[A-Z]\d)", "_", name)))
    _MOMENTS.set(classmethod(_accept_masks))
    _LAMBDA.set(lambda *_: None)
    for patch in (_APPLY, _APPLY_V1):
        patch.set(lambda self, *args, **kwargs: self(*args, **kwargs))
    _REDUCTION.set(tf.compat.v2.keras.losses.Reduction)
    _PREDICT.set(_predict_proba, _predict_classes)


def _accept_masks(cls: type) -> None:
    """Lets a new subclass of batch norm keep overrides that take no mask."""
    for name in ("_moments", "_calculate_mean_and_var"):
        method = vars(cls).get(name)
        if method and "mask" not in inspect.signature(method).parameters:
            setattr(cls, name, _without_mask(method))


def _without_mask(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def adapted(*args: Any, mask: Any = None, **kwargs: Any) -> Any:
        return method(*args, **kwargs)  # 1.15's batch norm paid no attention to masks.

    return adapted


def _predict_proba(model: Any, x: Any, batch_size: int = 32, verbose: int = 0) -> Any:
    return model.predict(x, batch_size, verbose)


def _predict_classes(model: Any, x: Any, batch_size: int = 32, verbose: int = 0) -> Any:
    scores = model.predict(x, batch_size, verbose)
    return scores.argmax(axis=-1) if scores.shape[-1] > 1 else (scores > 0.5).astype("int32")
