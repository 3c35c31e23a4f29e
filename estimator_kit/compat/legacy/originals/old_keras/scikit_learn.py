"""Brings `tf.keras.wrappers.scikit_learn` back, and fits such wrappers to today's scikit-learn."""

import builtins
import copy
import importlib
import importlib.abc
import pathlib
import sys
import traceback
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any

import tensorflow as tf
from typing_extensions import override

from estimator_kit.compat import import_hooks
from estimator_kit.compat.legacy import keras_layout
from estimator_kit.compat.legacy.originals import wheels
from estimator_kit.compat.legacy.originals.old_keras import published
from estimator_kit.compat.legacy.originals.quiet_loader import QuietLoader
from estimator_kit.compat.legacy.releases import written_for
from estimator_kit.compat.patches import Patch, Scope, keras_packages

_WRAPPERS = Patch(
    "tensorflow:keras.wrappers",
    Scope.LEGACY,
    "TensorFlow 2.13 removed Keras's scikit-learn wrappers",
    adds=True,
)
# Their own name, under which pickles find them. All other paths to them are aliases.
_PACKAGE = "tensorflow.python.keras.wrappers"
_MODULE = f"{_PACKAGE}.scikit_learn"
_SCORING = ("sklearn.metrics._scorer", "sklearn.utils._response")


def restore() -> None:
    """Has each path of `tf.keras` offer `wrappers`, whose code loads at its first use."""
    if _PACKAGE in sys.modules:
        return
    with _WRAPPERS.applying():
        package = sys.modules[_PACKAGE] = _Package(_PACKAGE)
        package.__path__ = []
        package.__spec__ = ModuleSpec(_PACKAGE, None, is_package=True)
        sys.meta_path.append(_Finder())
        apis = [f"{x}.api._{v}.keras" for x in keras_packages() for v in ("v1", "v2")]
        paths = [f"tensorflow{x}.keras" for x in ("", ".compat.v1", ".compat.v2", ".python")]
        for name in (*paths, *apis, keras_layout.package()):
            import_hooks.after_import(name, lambda keras: _offer(keras, package))


def _offer(keras: ModuleType, package: ModuleType) -> None:
    if "wrappers" not in vars(keras):
        vars(keras)["wrappers"] = package


def adapt(wrapper: type) -> None:
    """Gives a `BaseWrapper` the methods that today's scikit-learn asks every estimator for."""
    for method in (__sklearn_tags__, __sklearn_clone__, __sklearn_is_fitted__):
        setattr(wrapper, method.__name__, method)


def __sklearn_tags__(wrapper: Any) -> Any:
    """Says what kind of estimator the wrapper is.

    To the old scikit-learn it was no classifier, so its folds were not stratified. Today's scorers
    take probabilities only from a classifier, so it is one to them.
    """
    from sklearn import utils

    kind = getattr(wrapper, "_estimator_type", None)
    callers = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
    if kind is None and hasattr(wrapper, "classes_") and any(x in _SCORING for x in callers):
        kind = "classifier"
    return utils.Tags(
        estimator_type=kind,
        target_tags=utils.TargetTags(required=False),
        classifier_tags=utils.ClassifierTags() if kind == "classifier" else None,
        regressor_tags=utils.RegressorTags() if kind == "regressor" else None,
    )


def __sklearn_clone__(wrapper: Any) -> Any:
    """Returns an unfitted copy. scikit-learn's own way now refuses a list as a parameter."""
    return type(wrapper)(**copy.deepcopy(wrapper.get_params(deep=False)))


def __sklearn_is_fitted__(wrapper: Any) -> bool:
    """Returns whether `fit` has been called, which a Pipeline now asks before it predicts."""
    return hasattr(wrapper, "model")


def _source() -> pathlib.Path:
    """Returns the published file. Until 2.5 it was 1.15's, which calls `predict_classes`."""
    if written_for.is_before(2, 6):
        path = wheels.folder() / "tensorflow/python/keras/wrappers/scikit_learn.py"
    else:
        path = published.WRAPPERS.folder / "keras/wrappers/scikit_learn.py"
    if not path.is_file():
        raise ModuleNotFoundError(
            "tf.keras.wrappers.scikit_learn comes from an old release of Keras, which is not "
            f"unpacked here. Run: {wheels.COMMAND}",
            name=_MODULE,
        )
    return path


class _Package(ModuleType):
    """Is `wrappers`. It loads its one module on demand."""

    def __getattr__(self, name: str) -> Any:
        if name != "scikit_learn":
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        return importlib.import_module(_MODULE)


class _Finder(importlib.abc.MetaPathFinder):
    """Finds the wrappers. It comes last, so a Keras that has its own keeps them."""

    @override
    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if fullname == _MODULE:
            source = str(_source())
            spec = ModuleSpec(fullname, _Loader(fullname, source), origin=source)
            spec.has_location = True
            return spec
        keras, wrappers, rest = fullname.partition(".wrappers")
        # Asking one of contrib's modules for a name would import it, and so lead back here.
        if not wrappers or ".contrib." in fullname or rest not in ("", ".scikit_learn"):
            return None
        if isinstance(getattr(sys.modules.get(keras), "wrappers", None), _Package):
            return import_hooks.alias_spec(fullname, _PACKAGE + rest)
        return None


class _Loader(QuietLoader):
    """Runs the published file on today's `tf.keras`."""

    @override
    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = {**vars(builtins), "__import__": _import}
        super().exec_module(module)
        adapt(module.BaseWrapper)


def _import(
    name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
) -> Any:
    """Answers the published file's imports. It takes a few names from Keras and TensorFlow."""
    if not fromlist or name.partition(".")[0] not in ("keras", "tensorflow"):
        return __import__(name, globals, locals, fromlist, level)

    def unchanged(definition: Any) -> Any:
        return definition

    source = f"{keras_layout.package()}.src"
    return SimpleNamespace(
        losses=importlib.import_module(f"{source}.losses"),
        has_arg=importlib.import_module(f"{source}.utils.generic_utils").has_arg,
        Sequential=tf.keras.Sequential,
        to_categorical=tf.keras.utils.to_categorical,
        keras_export=lambda *_: unchanged,
        doc_controls=SimpleNamespace(
            do_not_generate_docs=unchanged, do_not_doc_inheritable=unchanged
        ),
    )
