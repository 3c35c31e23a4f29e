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
    old_settings,
    private_modules,
    redirect,
    views,
)
from estimator_kit.compat.legacy.contrib import modules as contrib
from estimator_kit.compat.legacy.ecosystem import libraries
from estimator_kit.compat.legacy.originals import loader, missing_internals
from estimator_kit.compat.patches import Patch, Scope
from estimator_kit.compat.revival.removed.functions import list_devices

_LAST_1X = "1.15.5"
_SOURCE_FOLDERS = ("compiler", "core", "examples", "python", "tools")
_STATEMENT = Patch(
    "builtins:__import__",
    Scope.LEGACY,
    "What `tensorflow` and `keras` mean must depend on who imports them",
)
_FUNCTION = Patch("importlib:import_module", Scope.LEGACY, "Must agree with the import statement")
_PROTOS = Patch("sys:meta_path", Scope.LEGACY, "Builds old `_pb2.py` files, which protobuf refuses")
_CONTRIB = Patch("sys:meta_path", Scope.TF1, "Serves `tensorflow.contrib`, which 2.0 removed")


def as_in_tensorflow_2_15() -> None:
    libraries.restore()
    old_settings.restore()
    estimator_1x.restore(tf1=False)
    if keras_layout.package() == "tf_keras":
        _redirect_keras(tf.keras)


@functools.cache
def as_in_tensorflow_1() -> None:
    libraries.restore()
    old_settings.restore()
    v1 = tf.compat.v1
    v1.disable_v2_behavior()
    _redirect_keras(v1.keras)
    keras_1x.restore()
    estimator_1x.restore(tf1=True)
    _CONTRIB.owners()[0].meta_path.extend([contrib.ContribFinder(), loader.OriginalsFinder()])
    private = private_modules.views()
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
        tools=private["tensorflow.tools"],
        **{name: importlib.import_module(f"tensorflow.{name}") for name in ("compiler", "core")},
    )
    redirect.register("tensorflow", functools.partial(_resolve, root, private))
    for_originals = functools.cache(lambda: missing_internals.views(private))
    for package in ("tensorflow", "tensorflow_estimator"):
        redirect.register(
            package, lambda *asked: _resolve(root, for_originals(), *asked), redirect.ORIGINAL
        )


def _resolve(
    root: ModuleType, private: Mapping[str, ModuleType], name: str, wanted: Sequence[str]
) -> ModuleType:
    package, *path = name.split(".")
    if package == "tensorflow" and path[:1] == ["contrib"]:
        return contrib.import_from(name, wanted)
    if path[:2] == ["python", "keras"]:
        return private.get(name) or views.walk(root, name, path)
    if path[:1] == ["examples"]:
        root.examples = importlib.import_module("tensorflow.examples")  # type: ignore[attr-defined]
    is_source = path[:2] == ["lite", "python"] or (path and path[0] in _SOURCE_FOLDERS)
    if package == "tensorflow" and not is_source:
        return views.walk(root, name, path)
    view = private.get(name)
    if view and all(hasattr(view, each) for each in wanted if each != "*"):
        return view
    return private.get(name, __import__(name, globals(), None, [*wanted, "__name__"]))


def _redirect_keras(api: ModuleType) -> None:
    keras = keras_layout.view("keras", api)
    redirect.register("keras", lambda name, _: views.walk(keras, name, name.split(".")[1:]))
    if keras_layout.package() == "tf_keras":
        # Addons is written for TensorFlow 2, but from when `keras` was Keras 2.
        redirect.register("keras", _tf_keras, "tensorflow_addons")


def _tf_keras(name: str, wanted: Sequence[str]) -> ModuleType:
    return __import__(f"tf_{name}", globals(), None, [*wanted, "__name__"])
