"""Loads the pickles that name a module of Keras 2 under one of its old paths.

Pickle takes a module from `sys.modules`, whatever its import returned. So the module is entered
there, unless today's Keras or TensorFlow has one of that name.
"""

import contextlib
import sys
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy import keras_layout, redirect, views
from estimator_kit.compat.legacy.originals.old_keras import importing
from estimator_kit.compat.legacy.releases import written_for
from estimator_kit.compat.patches import Patch, Scope

_MODULES = Patch(
    "sys:modules",
    Scope.LEGACY,
    "Gets Keras 2's modules under the old paths that a pickle names",
    on_demand=True,
)
_ANALYZER = Patch(
    "keras.preprocessing.text:Tokenizer.analyzer",
    Scope.LEGACY,
    "A tokenizer that was pickled before 2.9 has none",
    adds=True,
)

_entered: dict[str, Any] = {}


def restore() -> None:
    """Has such pickles load from now on."""
    _ANALYZER.set(None)
    for package in ("keras", "keras_preprocessing", "tensorflow"):
        redirect.register(package, _for_a_pickle, redirect.PICKLE)


def _for_a_pickle(name: str, _: Sequence[str]) -> Any:
    """Returns the module that a pickle means, or None if the usual import finds it."""
    is_installed_keras = keras_layout.package() == "keras"  # On TensorFlow 2.15.
    if name.startswith("keras.") and is_installed_keras and _means_tf_keras():
        with contextlib.suppress(ModuleNotFoundError):
            return redirect.import_plainly(name, ())
    if name not in _entered:
        if name in sys.modules or views.is_on_disk(name) or not (module := _todays(name)):
            return None
        _entered[name] = module
    with _MODULES.applying():
        return sys.modules.setdefault(name, _entered[name])


def _todays(name: str) -> Any:
    """Returns what shows the names of an old module of Keras today, or None if it is no such."""
    if name.startswith("keras.src."):  # From 2.13 to 2.15.
        return keras_layout.import_if_there(keras_layout.package() + name.removeprefix("keras"))
    if name.startswith("keras_preprocessing.") and not importing.has("keras_preprocessing"):
        path = name.replace("keras_", "", 1)
    elif name.startswith("tensorflow.python.keras."):  # Up to 2.5.
        path = name.removeprefix("tensorflow.python.keras.")
    elif name.startswith("keras.") and _means_tf_keras():  # From 2.6 to 2.12.
        path = name.removeprefix("keras.")
    else:
        return None
    api = tf.compat.v1.keras if written_for.is_tf1() else tf.keras
    root = keras_layout.view("tensorflow.python.keras", api)
    return views.walk(root, name, path.split("."))


def _means_tf_keras() -> bool:
    """Returns whether `keras` in a pickle cannot be standalone Keras."""
    return not written_for.is_tf1() or not importing.has("keras")
