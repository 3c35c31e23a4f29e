"""What `import tensorflow` and `import keras` give to legacy code."""

import functools
import importlib
import sys
from collections.abc import Mapping, Sequence
from types import ModuleType

import tensorflow as tf

from estimator_kit.compat.legacy import (
    keras_layout,
    private_modules,
    redirect,
    views,
)
from estimator_kit.compat.legacy.contrib import modules as contrib
from estimator_kit.compat.legacy.originals import loader, missing_internals
from estimator_kit.compat.legacy.originals.old_keras import importing
from estimator_kit.compat.legacy.releases import written_for
from estimator_kit.compat.patches import Patch, Scope
from estimator_kit.compat.revival.removed.functions import list_devices

_LAST_1X = "1.15.5"
_API_OF_1_15 = "tensorflow._api.v1"
_V2_BEHAVIOUR = Patch(
    "tensorflow:compat.v1.disable_v2_behavior",
    Scope.TF1,
    "Is called, so that graphs, variables, shapes and control flow are those of 1.x",
)
_CONTRIB = Patch("sys:meta_path", Scope.TF1, "Serves `tensorflow.contrib`, which 2.0 removed")


def serve_keras_2() -> None:
    """Makes `import keras` give Keras 2 to legacy code, also where Keras 3 is installed."""
    if keras_layout.package() == "tf_keras":
        importing.serve_tf_keras(_resolver_of_keras(tf.keras))
        _serve_addons()
    elif written_for.is_before(2, 15):  # Only `tf.keras` has the names of an earlier release.
        importing.serve_tf_keras(_resolver_of_keras(tf.keras))
    else:
        importing.serve_tf_keras(redirect.import_plainly)


def turn_off_v2_behaviour() -> None:
    """Turns eager execution and the rest of 2.x's behaviour off, for the whole process."""
    with _V2_BEHAVIOUR.applying():
        tf.compat.v1.disable_v2_behavior()


def serve_keras_1x() -> None:
    """Makes `import keras` give standalone Keras to legacy code, or from 2.4 on `tf.keras`."""
    importing.serve_keras(tf_keras=_resolver_of_keras(tf.compat.v1.keras))
    if keras_layout.package() == "tf_keras":
        _serve_addons()


def serve_tensorflow_1x() -> None:
    """Makes `import tensorflow` give 1.15's namespace, with `tf.contrib`, to legacy code."""
    with _CONTRIB.applying():
        sys.meta_path.extend([contrib.ContribFinder(), loader.OriginalsFinder()])
    private = private_modules.views()
    root = _view_of_tensorflow(private)
    redirect.register("tensorflow", functools.partial(_resolve, root, private))
    # Most scripts load no original, so the originals' views are made at their first import.
    for_originals = functools.cache(lambda: missing_internals.views(private))
    for package in ("tensorflow", "tensorflow_estimator"):
        redirect.register(
            package, lambda *asked: _resolve(root, for_originals(), *asked), redirect.ORIGINAL
        )


def _view_of_tensorflow(private: Mapping[str, ModuleType]) -> ModuleType:
    """Returns `tf.compat.v1` under the name `tensorflow`, with what only 1.x's top level had."""
    v1 = tf.compat.v1
    return views.View(
        "tensorflow",
        v1,
        # Code that tests the version must take its 1.x branch.
        __version__=_LAST_1X,
        VERSION=_LAST_1X,
        __file__=tf.__file__,
        __path__=tf.__path__,
        __spec__=tf.__spec__,
        compat=views.View("tensorflow.compat", private["tensorflow.compat"], v1.compat),
        config=views.View("tensorflow.config", v1.config, experimental_list_devices=list_devices),
        contrib=importlib.import_module(contrib.ROOT),
        _api=views.View("tensorflow._api", sys.modules["tensorflow._api"], v1=v1),
        python=private["tensorflow.python"],
        pywrap_tensorflow=private["tensorflow.python.pywrap_tensorflow"],
        version=views.View("tensorflow.version", v1.version, VERSION=_LAST_1X),
        tools=private["tensorflow.tools"],
        compiler=importlib.import_module("tensorflow.compiler"),
        core=importlib.import_module("tensorflow.core"),
    )


def _resolve(
    root: ModuleType, private: Mapping[str, ModuleType], name: str, wanted: Sequence[str]
) -> ModuleType:
    """Returns the module that 1.x code gets for `from name import wanted`.

    `root` is the view of `tensorflow`, and `private` has the views of its private modules.
    """
    package, *path = name.split(".")
    if package == "tensorflow" and path[:1] == ["contrib"]:
        return contrib.import_from(name, wanted)
    if path[:2] == ["python", "keras"]:
        return private.get(name) or views.walk(root, name, path)
    if path[:1] == ["examples"]:
        root.examples = importlib.import_module("tensorflow.examples")  # type: ignore[attr-defined]
    if package == "tensorflow" and _is_public(root, name, path):
        return views.walk(root, name, path)
    view = private.get(name)
    if view and all(hasattr(view, each) for each in wanted if each != "*"):
        return view
    # A list that is not empty gets the module itself, rather than its top package.
    real = __import__(name, globals(), None, [*wanted, "__name__"])
    if package == "tensorflow" and not hasattr(root, path[0]):  # `import a.b` binds only `a`.
        setattr(root, path[0], sys.modules[f"tensorflow.{path[0]}"])
    return private.get(name, real)


def _is_public(root: ModuleType, name: str, path: Sequence[str]) -> bool:
    """Returns whether a module is to be sought in 1.x's API, and not in TensorFlow's source."""
    if not path or f"{name}.".startswith(f"{_API_OF_1_15}."):
        return True
    if not hasattr(tf.compat.v1, path[0]):
        return not hasattr(root, path[0]) and not views.is_on_disk(f"tensorflow.{path[0]}")
    # A folder such as `lite` has both a part of the API, and source.
    try:
        return "._api." in views.walk(root, name, path).__name__ or not views.is_on_disk(name)
    except ModuleNotFoundError:
        return not views.is_on_disk(name)


def _resolver_of_keras(api: ModuleType) -> "redirect.Resolver":
    """Returns what answers `import keras` with this API, under Keras's old module paths too."""
    keras = keras_layout.view("keras", api)
    return lambda name, _: views.walk(keras, name, name.split(".")[1:])


def _serve_addons() -> None:
    """Gives Keras 2 to Addons, which is for TensorFlow 2, but from when `keras` was Keras 2."""
    redirect.register("keras", _tf_keras, "tensorflow_addons")


def _tf_keras(name: str, wanted: Sequence[str]) -> ModuleType:
    return __import__(f"tf_{name}", globals(), None, [*wanted, "__name__"])
