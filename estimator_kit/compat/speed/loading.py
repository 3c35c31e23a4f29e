"""Shortens the import of TensorFlow, Keras and Estimator. Imports no TensorFlow.

They import JAX, SciPy, pandas and others as they load, for features that few scripts use. The
modules that do so get a stand-in here, which imports the package when the feature is used.
`sys.modules` never holds a stand-in, so everyone else's imports are what they were.
"""

import builtins
import contextlib
import gc
import importlib
import importlib.util
import re
import sys
import types
from collections.abc import Iterator
from typing import Any

from estimator_kit.compat.patches import Patch, Scope

_IMPORT = Patch(
    "builtins:__import__",
    Scope.INSTALL,
    "While TensorFlow loads, gives stand-ins for the packages that it imports and seldom uses",
)
_COLLECTOR = Patch(
    "gc:disable",
    Scope.INSTALL,
    "Is called while TensorFlow loads, as nearly all objects made then last as long as the process",
)


class _ImportedOnUse:
    """Stands in for a module, and imports it when one of its names is read."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_"):  # Tools that look through a module's globals ask for these.
            raise AttributeError(attribute)
        return getattr(importlib.import_module(self._name), attribute)


class _PandasTypes:
    """Stands in for pandas where it is only asked whether a value is of one of its types."""

    def __getattr__(self, attribute: str) -> Any:
        if attribute not in ("DataFrame", "Series"):
            raise AttributeError(attribute)
        # Until someone has loaded it, no value is of these types.
        return getattr(sys.modules.get("pandas"), attribute, _WithoutInstances)


class _WithoutInstances:
    """Is a type that no value has."""


def _is_sparse(value: object) -> bool:
    """Does what `scipy.sparse.issparse` does. Until that has been loaded, no value is sparse."""
    issparse = getattr(sys.modules.get("scipy.sparse"), "issparse", None)
    return issparse is not None and bool(issparse(value))


def _jit(*args: Any, **kwargs: Any) -> Any:
    from jax import jit

    return jit(*args, **kwargs)


def _xla_computation(*args: Any, **kwargs: Any) -> Any:
    from jax import xla_computation

    return xla_computation(*args, **kwargs)


_STAND_INS = {
    "fsspec": _ImportedOnUse("fsspec"),
    "jax": types.SimpleNamespace(jit=_jit, xla_computation=_xla_computation),
    "pandas": _PandasTypes(),
    "requests": _ImportedOnUse("requests"),
    "scipy": types.SimpleNamespace(
        linalg=_ImportedOnUse("scipy.linalg"), ndimage=_ImportedOnUse("scipy.ndimage")
    ),
    "scipy.sparse": types.SimpleNamespace(issparse=_is_sparse),
}
# A stand-in has only what these modules need, so read a module before you add it.
_TARGETS = {
    "fsspec": ["tensorboard.compat.tensorflow_stub.io.gfile:fsspec"],
    "jax": ["tensorflow.lite.python.util:_jit,_xla_computation"],
    "pandas": [
        "estimator.inputs.pandas_io:pd",
        "estimator.inputs.queues.feeding_functions:pd",
        "keras.engine.data_adapter:pd",
    ],
    "requests": [
        "keras.callbacks:requests",
        "keras.distribute.distributed_file_utils:requests",
        "python.distribute.failure_handling.failure_handling_util:requests",
        "python.keras.callbacks:requests",
    ],
    "scipy": ["keras.preprocessing.image:scipy,linalg,ndimage"],
    "scipy.sparse": [
        "keras.engine.training_arrays_v1:issparse",
        "keras.engine.training_v1:issparse",
        "python.keras.engine.training_arrays_v1:issparse",
        "python.keras.engine.training_v1:issparse",
    ],
}
_served: set[tuple[str, str]] = set()


def _declare(imported: str, target: str) -> tuple[str, str]:
    """Enters a target in the registry, and returns its module with the one that it imports."""
    pair = (target.partition(":")[0], imported)
    reason = f"Is a stand-in, so that `{imported}` is not loaded until it is used"
    Patch(
        target,
        Scope.INSTALL,
        reason,
        may_be_absent=True,
        on_demand=True,  # Not if the module has loaded before, or the package is missing.
        is_applied=lambda: pair in _served,
    )
    return pair


_PUT_OFF = {_declare(imported, each) for imported in _TARGETS for each in _TARGETS[imported]}


@contextlib.contextmanager
def without_unused_packages() -> Iterator[None]:
    """Gives a stand-in to each of the listed modules that loads within the block."""
    usual_import = builtins.__import__

    def import_or_stand_in(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        globals = globals or sys._getframe(1).f_globals
        if name in _STAND_INS and not level and locals is globals:
            pair = (_as_in_a_target(str(globals.get("__name__"))), name)
            if pair in _PUT_OFF and _is_installed(name):
                _served.add(pair)
                return _STAND_INS[name]
        return usual_import(name, globals, locals, fromlist, level)

    with _IMPORT.applying(lasts=False):
        vars(builtins)["__import__"] = import_or_stand_in
    try:
        yield
    finally:
        if builtins.__import__ is import_or_stand_in:  # Otherwise someone has wrapped ours.
            vars(builtins)["__import__"] = usual_import


def _as_in_a_target(module: str) -> str:
    """Shortens a module's name as the target of a `Patch` does."""
    module = re.sub(r"^(tf_)?keras\.src\.", "keras.", module)
    module = re.sub(r"^tensorflow\.python\.", "python.", module)
    return module.removeprefix("tensorflow_estimator.python.")


def _is_installed(module: str) -> bool:
    """Returns whether the module's package can be found, without importing it."""
    package = module.partition(".")[0]
    if package in sys.modules:
        return sys.modules[package] is not None
    try:
        return importlib.util.find_spec(package) is not None
    except ImportError:  # A finder may refuse it so.
        return False


@contextlib.contextmanager
def without_garbage_collection() -> Iterator[None]:
    """Pauses the garbage collector within the block, whose objects then count as old."""
    if not gc.isenabled():
        yield
        return
    with _COLLECTOR.applying(lasts=False):
        gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # What the program has frozen must stay so.
            # These two move every object to the oldest generation without visiting it. If they
            # stayed frozen, a file that a script opens above its imports might never be flushed.
            gc.freeze()
            gc.unfreeze()
        gc.enable()
