"""Gives `tf.estimator` its boosted trees again, from the files that `install-contrib` unpacks."""

import functools
import importlib
import importlib.abc
import sys
from importlib.machinery import ModuleSpec
from typing import Any

from typing_extensions import override

from estimator_kit.compat import import_hooks
from estimator_kit.compat.boosted_trees import kernel_table, messages
from estimator_kit.compat.legacy.originals import loader
from estimator_kit.compat.patches import Patch, Scope

_CLASSES = ("BoostedTreesClassifier", "BoostedTreesEstimator", "BoostedTreesRegressor")
_SOURCE = "tensorflow_estimator.python.estimator.canned.boosted_trees"
_PROTOS = "tensorflow.core.kernels.boosted_trees"
# An import statement that names one of these makes a second module from the same file.
_COPIES = (
    "tensorflow.estimator",
    "tensorflow.compat.v1.estimator",
    "tensorflow.compat.v2.estimator",
    "tensorflow_estimator._api.v1.estimator",
)

_NAMES = [
    Patch(
        f"estimator.{module}:{','.join(_CLASSES)}",
        Scope.LEGACY,
        "Were removed in 2.9. They are 1.15's own, over our kernels",
        adds=True,
    )
    for module in ("api._v1.estimator", "api._v2.estimator", "estimator_lib")
]
_MODULES = Patch("sys:meta_path", Scope.LEGACY, "Serves the modules of the boosted trees")


def restore() -> None:
    """Supplies the kernels. The Estimators load when they are first asked for."""
    if any(isinstance(each, _Finder) for each in sys.meta_path):
        return
    kernel_table.replace_ops()
    with _MODULES.applying():
        sys.meta_path.append(_Finder())
        import_hooks.alias("tensorflow.core.kernels", "")
        import_hooks.alias(_PROTOS, "")
        import_hooks.alias(f"{_PROTOS}.boosted_trees_pb2", messages.__name__)
    for patch in _NAMES:
        with patch.applying() as (module,):
            _add_classes(module)
    for name in _COPIES:
        import_hooks.after_import(name, _add_classes)


def _add_classes(module: Any) -> None:
    # A wrapper for deprecated names asks the module within it for all that it lacks.
    module = getattr(module, "_tfmw_wrapped_module", module)
    module.__getattr__ = functools.partial(_find_class, module.__name__)


def _find_class(module: str, name: str) -> Any:
    if name not in _CLASSES:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    if loader.path_of(_SOURCE) is None:
        raise AttributeError(loader.needs_download(f"tf.estimator.{name}"))
    return getattr(importlib.import_module(_SOURCE), name)


class _Finder(importlib.abc.MetaPathFinder):
    """Finds 1.15's two modules, in the package of today's canned Estimators."""

    @override
    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if fullname not in (_SOURCE, f"{_SOURCE}_utils"):
            return None
        if loader.path_of(fullname) is None:
            raise ImportError(loader.needs_download(fullname), name=fullname)
        return loader.spec_of(fullname)
