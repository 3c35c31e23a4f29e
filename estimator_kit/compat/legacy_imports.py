"""What `import tensorflow` and `import keras` give to legacy code."""

import functools
import importlib
from collections.abc import Sequence
from types import ModuleType

import tensorflow as tf

from estimator_kit.compat import old_python, redirect, views
from estimator_kit.compat.contrib import modules as contrib
from estimator_kit.compat.contrib.distribute import list_devices

_LAST_1X = "1.15.5"
_UNCHANGED = ("compiler", "core", "tools")


def as_in_tensorflow_2_15() -> None:
    old_python.restore()
    if _keras_package() == "tf_keras":
        _redirect_keras(_keras("keras", tf.keras))


@functools.cache
def as_in_tensorflow_1() -> None:
    old_python.restore()
    v1 = tf.compat.v1
    v1.disable_v2_behavior()
    _redirect_keras(_keras("keras", v1.keras))
    python = views.View(
        "tensorflow.python",
        importlib.import_module("tensorflow.python"),
        # TensorFlow still has a copy of Keras here, but with half of the layers gone.
        keras=_keras("tensorflow.python.keras", v1.keras),
    )
    root = views.View(
        "tensorflow",
        v1,
        # Code that tests the version must take its 1.x branch.
        __version__=_LAST_1X,
        VERSION=_LAST_1X,
        __file__=tf.__file__,
        __path__=tf.__path__,
        __spec__=tf.__spec__,
        compat=views.View("tensorflow.compat", tf.compat, v1.compat),
        config=views.View("tensorflow.config", v1.config, experimental_list_devices=list_devices),
        contrib=contrib.install(),
        python=python,
        **{name: importlib.import_module(f"tensorflow.{name}") for name in _UNCHANGED},
    )
    redirect.register("tensorflow", functools.partial(_resolve, root))


def _resolve(root: ModuleType, name: str, wanted: Sequence[str]) -> ModuleType:
    path = name.split(".")[1:]
    if path[:1] == ["contrib"]:
        return contrib.import_from(name, wanted)
    if path and path[0] in (*_UNCHANGED, "python") and path[:2] != ["python", "keras"]:
        module = __import__(name, globals(), None, [*wanted, "__name__"])
        return root.python if path == ["python"] else module
    return views.walk(root, name, path)


def _keras_package() -> str:
    return tf.keras.layers.Layer.__module__.partition(".")[0]


def _keras(name: str, public: ModuleType) -> ModuleType:
    return views.KerasView(name, public, f"{_keras_package()}.src")


def _redirect_keras(keras: ModuleType) -> None:
    redirect.register("keras", lambda name, _: views.walk(keras, name, name.split(".")[1:]))
