"""Makes each way to import a public module give the same object, and the named release's version.

TensorFlow runs a module's file again for `import tensorflow.keras.optimizers`, so a name that was
changed in `tf.keras.optimizers` would keep today's meaning there.
"""

import functools
import sys
from collections.abc import Sequence
from types import ModuleType

import tensorflow as tf

from estimator_kit.compat.legacy import keras_layout, redirect, views
from estimator_kit.compat.legacy.releases import history, written_for
from estimator_kit.compat.patches import Patch, Scope
from estimator_kit.compat.revival import namespaces

_PACKAGES = ("config", "data", "image", "keras", "lookup", "math", "nn", "random", "train")
_ONE_COPY = Patch(
    "sys:modules",
    Scope.TF2,
    "`import tensorflow.keras.X` must give `tf.keras.X` itself, with the names that are restored",
)
_KERAS_SOURCE = "tensorflow.python.keras"


def share() -> None:
    """Enters the modules that get old names in `sys.modules`, under each path that imports them."""
    with _ONE_COPY.applying():
        for namespace, _ in namespaces.all_of_tensorflow():
            if "._api." not in namespace.__name__:
                for name in _PACKAGES:
                    _enter(namespace, namespace.__name__, name)


def _enter(parent: ModuleType, parents_path: str, name: str) -> None:
    """Enters a module and all below it. One that was imported by its path is a copy, and goes."""
    source = getattr(getattr(parent, name), "__file__", None)  # This wakes a lazy loader.
    module = _loaded_from(source) or getattr(parent, name)
    setattr(parent, name, module)
    sys.modules[f"{parents_path}.{name}"] = module
    for child, value in list(vars(module).items()):
        is_submodule = isinstance(value, ModuleType) and value.__name__.endswith(f".{child}")
        if is_submodule and not child.startswith("_"):
            _enter(module, f"{parents_path}.{name}", child)


def _loaded_from(source: str | None) -> ModuleType | None:
    """Returns the public module that was made from a file, under the name of its own package."""
    return _by_source().get(source)


@functools.cache
def _by_source() -> dict[str | None, ModuleType]:
    keras = f"{keras_layout.package()}.api."
    tf.compat.v1.keras.layers  # noqa: B018  (It loads on its first use.)
    return {
        module.__file__: module
        for name, module in list(sys.modules.items())
        if name.startswith(("tensorflow._api.", keras))
    }


def serve_the_release() -> None:
    """Gives legacy code a `tensorflow` that has the named release's version.

    Before 2.6, `tensorflow.python.keras` was the source of `tf.keras`. Today it is a stale copy,
    with other classes, so such code gets `tf.keras` there.
    """
    version = written_for.version()
    root = views.View(
        "tensorflow",
        tf,
        __version__=version,
        __spec__=tf.__spec__,
        version=views.View("tensorflow.version", tf.version, VERSION=version),
    )
    served: dict[str, ModuleType] = {"tensorflow": root}
    if history.is_before("2.6"):
        keras = served[_KERAS_SOURCE] = keras_layout.view(_KERAS_SOURCE, tf.keras)
        python = views.View("tensorflow.python", sys.modules["tensorflow.python"], keras=keras)
        served["tensorflow.python"] = vars(root)["python"] = python

    def resolve(name: str, wanted: Sequence[str]) -> ModuleType:
        if _KERAS_SOURCE in served and f"{name}.".startswith(f"{_KERAS_SOURCE}."):
            return views.walk(served[_KERAS_SOURCE], name, name.split(".")[3:])
        view = served.get(name)
        missing = [each for each in wanted if view is None or not hasattr(view, each)]
        # A list that is not empty gets the module itself, rather than its top package.
        real = __import__(name, globals(), None, [*missing, "__name__"])
        return view or real

    redirect.register("tensorflow", resolve)
