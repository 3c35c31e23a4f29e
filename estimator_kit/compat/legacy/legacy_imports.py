"""What `import tensorflow` and `import keras` give to legacy code."""

import functools
import importlib
from collections.abc import Mapping, Sequence
from types import ModuleType

import tensorflow as tf

from estimator_kit.compat.legacy import (
    estimator_1x,
    keras_1x,
    keras_layout,
    old_python,
    redirect,
    views,
)
from estimator_kit.compat.legacy.contrib import modules as contrib
from estimator_kit.compat.legacy.contrib.distribute import list_devices
from estimator_kit.compat.patches import Patch, Scope

_LAST_1X = "1.15.5"
_UNCHANGED = ("compiler", "core", "tools")
_CONTRIB = Patch("sys:meta_path", Scope.TF1, "Serves `tensorflow.contrib`, which 2.0 removed")


def as_in_tensorflow_2_15() -> None:
    old_python.restore()
    estimator_1x.restore(tf1=False)
    if _keras_package() == "tf_keras":
        _redirect_keras(_keras("keras", tf.keras))


@functools.cache
def as_in_tensorflow_1() -> None:
    old_python.restore()
    v1 = tf.compat.v1
    v1.disable_v2_behavior()
    _redirect_keras(_keras("keras", v1.keras))
    keras_1x.restore()
    estimator_1x.restore(tf1=True)
    _CONTRIB.owners()[0].meta_path.insert(0, contrib.Finder())
    private = _private_views()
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
        contrib=importlib.import_module(contrib.ROOT),
        python=private["tensorflow.python"],
        pywrap_tensorflow=private["tensorflow.python.pywrap_tensorflow"],
        version=views.View("tensorflow.version", v1.version, VERSION=_LAST_1X),
        **{name: importlib.import_module(f"tensorflow.{name}") for name in _UNCHANGED},
    )
    redirect.register("tensorflow", functools.partial(_resolve, root, private))


def _private_views() -> dict[str, ModuleType]:
    """TensorFlow keeps a stale copy of Keras behind these, whose classes are not the API's."""
    keras = f"{_keras_package()}.src"
    current = {
        "ops.rnn_cell_impl": tf.compat.v1.nn.rnn_cell,
        "pywrap_tensorflow": importlib.import_module(
            "tensorflow.python.training.py_checkpoint_reader"
        ),
        **{
            f"layers.{name}": importlib.import_module(f"{keras}.legacy_tf_layers.{name}")
            for name in ("base", "convolutional", "core", "normalization", "pooling")
        },
    }
    found: dict[str, ModuleType] = {}
    for path, first in current.items():
        name = f"tensorflow.python.{path}"
        found[name] = views.View(name, first, importlib.import_module(name))
    found["tensorflow.python.keras"] = _keras("tensorflow.python.keras", tf.compat.v1.keras)
    for name in ("tensorflow.python.ops", "tensorflow.python.layers", "tensorflow.python"):
        children = {
            child.removeprefix(f"{name}."): view
            for child, view in found.items()
            if child.rpartition(".")[0] == name
        }
        found[name] = views.View(name, importlib.import_module(name), **children)
    return found


def _resolve(
    root: ModuleType, private: Mapping[str, ModuleType], name: str, wanted: Sequence[str]
) -> ModuleType:
    path = name.split(".")[1:]
    if path[:1] == ["contrib"]:
        return contrib.import_from(name, wanted)
    is_source = path[:2] == ["lite", "python"] or (path and path[0] in (*_UNCHANGED, "python"))
    if is_source and path[:2] != ["python", "keras"]:
        module = __import__(name, globals(), None, [*wanted, "__name__"])
        return private.get(name, module)
    return views.walk(root, name, path)


def _keras_package() -> str:
    return tf.keras.layers.Layer.__module__.partition(".")[0]


def _keras(name: str, public: ModuleType) -> ModuleType:
    return keras_layout.view(name, public, _keras_package())


def _redirect_keras(keras: ModuleType) -> None:
    redirect.register("keras", lambda name, _: views.walk(keras, name, name.split(".")[1:]))
