"""Points `tf.keras` and `tf.layers` at Keras 2, as Keras 3 has neither graphs nor `tf.layers`."""

import importlib
import sys
import warnings
from types import ModuleType

from estimator_kit.compat import versions
from estimator_kit.compat.patches import Patch, Scope
from estimator_kit.compat.revival import namespaces

_V2_SHORTCUTS = ("losses", "metrics", "optimizers", "initializers")
_SWITCH = Patch(
    "$TF_USE_LEGACY_KERAS",
    Scope.INSTALL,
    "Makes `tf.keras` Keras 2, as Keras 3 has no graph mode",
    since=(2, 16),
)
_NAMESPACES = Patch(
    "tensorflow:keras,losses,metrics,optimizers,initializers",
    Scope.INSTALL,
    "Points these and `tf.layers` at Keras 2, if TensorFlow was imported first",
    adds=True,
    on_demand=True,
    since=(2, 16),
)


def select() -> None:
    """Makes `tf.keras` Keras 2 where Keras 3 is installed, even if TensorFlow has loaded."""
    if versions.minor(versions.installed("keras") or "3") < (3,):
        return
    _SWITCH.overwrite("1")  # Whatever it was, as nothing else would work.
    tensorflow = sys.modules.get("tensorflow")
    if tensorflow is not None and not getattr(tensorflow, "_tf_uses_legacy_keras", False):
        with _NAMESPACES.applying():
            _switch_after_import()


def _switch_after_import() -> None:
    """Redoes what TensorFlow does at import when it finds the switch set."""
    imported_by_name = [name for name in sys.modules if _is_tf_keras_path(name)]
    for name in imported_by_name:
        del sys.modules[name]
    was_used = bool(imported_by_name)
    for namespace, version in namespaces.all_of_tensorflow():
        was_used |= _is_keras_3(vars(namespace).get("keras"))
        api = f"tf_keras.api._{version}.keras"
        namespaces.attach(namespace, "keras", importlib.import_module(api))
        if version == "v1":
            legacy = f"{api}.__internal__.legacy"
            namespaces.attach(namespace, "layers", importlib.import_module(f"{legacy}.layers"))
            namespace.nn.rnn_cell = importlib.import_module(f"{legacy}.rnn_cell")
        else:
            for name in _V2_SHORTCUTS:
                setattr(namespace, name, importlib.import_module(f"{api}.{name}"))
    if was_used:
        warnings.warn(
            "tf.keras was used before estimator_kit.install(), when it still meant Keras 3. It is "
            "Keras 2 from here on, but what was imported or built from it earlier does not work "
            "in an Estimator. Call install() before the first use of tf.keras.",
            RuntimeWarning,
            stacklevel=5,
        )


def _is_tf_keras_path(name: str) -> bool:
    return name == "tensorflow.keras" or name.startswith("tensorflow.keras.")


def _is_keras_3(module: object) -> bool:
    # Until its first use, `tf.keras` is a lazy loader: a subclass, which a lookup would trigger.
    return type(module) is ModuleType and module.__name__.startswith("keras.")
