"""Gives Keras 2 the variable names and the methods that it had in TensorFlow 1.15."""

import contextlib
import functools
import importlib
import inspect
import re
from collections.abc import Callable
from types import ModuleType
from typing import Any

import tensorflow.compat.v1 as tf

from estimator_kit.compat.legacy.views import View


def restore(package: str) -> None:
    def source(name: str) -> ModuleType:
        return importlib.import_module(f"{package}.src.{name}")

    # A cell's variables were named after its layer alone, as in `lstm/kernel`.
    for module in map(source, ("layers.rnn.base_rnn", "layers.rnn.stacked_rnn_cells")):
        vars(module)["backend"] = View("backend", module.backend, name_scope=contextlib.nullcontext)
    utils = source("utils.generic_utils")
    vars(utils)["to_snake_case"] = _splitting_before_digits(utils.to_snake_case)

    # Subclasses that average across TPU cores override these, and know nothing of masks.
    base = source("layers.normalization.batch_normalization").BatchNormalizationBase
    base.__init_subclass__ = classmethod(_accept_masks)

    # It refuses variables made inside a Lambda, which graph collections keep track of here.
    tf.keras.layers.Lambda._check_variables = lambda *_: None
    for module in map(source, ("engine.base_layer", "engine.base_layer_v1")):
        module.Layer.apply = lambda self, *args, **kwargs: self(*args, **kwargs)
    tf.keras.Sequential.predict_proba = _predict_proba
    tf.keras.Sequential.predict_classes = _predict_classes


def _splitting_before_digits(snake_case: Callable[[str], str]) -> Callable[[str], str]:
    """A capital before a digit began a word, so ConvLSTM2D was `conv_lst_m2d`."""
    return lambda name: snake_case(re.sub(r"(?<=[^_])(?=[A-Z]\d)", "_", name))


def _accept_masks(cls: type) -> None:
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
