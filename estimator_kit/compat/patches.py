"""The registry of our patches to TensorFlow and its neighbours. Imports no TensorFlow.

Each module declares its own as `Patch` objects, and changes other people's code through them.
"""

import contextlib
import dataclasses
import enum
import functools
import importlib
import importlib.util
import os
import pkgutil
import sys
from collections.abc import Callable, Iterator
from typing import Any

from estimator_kit.compat import import_hooks, versions

_PACKAGES = {
    "python.": "tensorflow.python.",
    "estimator.": "tensorflow_estimator.python.estimator.",
}
_OPTIONAL = (
    "_pytest", "cgi", "cloud_tpu_client", "cv2", "h5py", "jax", "jaxlib", "pandas",
    "tensorflow_hub",
)  # fmt: skip
_declared: list["Patch"] = []
_wrapped: set[tuple["Patch", int, str]] = set()


class Scope(enum.Enum):
    """When a patch has any effect."""

    INSTALL = "After `install()`"
    LEGACY = "Under `run`, and after `install(tf1=True)`"
    RUN = "Under `run`"
    TF1 = "Under `--tf1`, and after `install(tf1=True)`"
    BACKEND = "On `virtual://` and `pjrt://`"
    POD = "On `pjrt://` with several hosts"
    MODEL = "In a built model_fn"
    DRIVER = "In the commands and `train_and_evaluate`"
    FAST = "In the commands, under `run`, and from `make_estimator`"
    GUARD = "Under `check` and `compare`, in the guard on a script's files"
    CHECK = "Under `check`"
    COMPARE = "Under `compare`, on both sides"


@dataclasses.dataclass(frozen=True, eq=False)
class Patch:
    target: str
    """`$VARIABLE`, or `module:Owner.name` with commas between several names. A module that starts
    with `python.` is TensorFlow's, with `estimator.` Estimator's, and with `keras.` Keras 2's."""
    scope: Scope
    reason: str
    adds: bool = False
    """Whether the names are new, so that only their owner must exist."""
    since: tuple[int, int] = versions.OLDEST
    until: tuple[int, int] = versions.NEWEST

    def __post_init__(self) -> None:
        _declared.append(self)

    @property
    def applies(self) -> bool:
        """Whether it is for the TensorFlow that is loaded, and its library is installed."""
        package = self.target.partition(":")[0].partition(".")[0]
        if package in _OPTIONAL and not importlib.util.find_spec(package):
            return False
        return self.since <= versions.minor(sys.modules["tensorflow"].__version__) <= self.until

    @property
    def releases(self) -> str:
        return " to ".join(map(versions.dotted, sorted({self.since, self.until})))

    @property
    def names(self) -> list[str]:
        return self.target.rpartition(":")[2].rpartition(".")[2].split(",")

    def owners(self) -> list[Any]:
        """Returns the modules or classes that it changes. Raises VersionError if one is gone."""
        if self.target.startswith("$"):
            return []
        module, _, path = self.target.partition(":")
        try:
            owners = [
                functools.reduce(getattr, path.split(".")[:-1], importlib.import_module(name))
                for name in _full_names(module)
            ]
            for owner in owners if not self.adds else ():
                for name in self.names:
                    getattr(owner, name)
        except (ImportError, AttributeError) as error:
            raise versions.VersionError(
                f"estimator-kit patches {self.target}, which is not there ({error}). Install a "
                "stock release of TensorFlow, with the tf-keras of the same version."
            ) from None
        return owners

    def on_import(self, action: Callable[[], object]) -> None:
        """Calls `action` once something else has imported the target's module."""
        (module,) = _full_names(self.target.partition(":")[0])
        import_hooks.after_import(module, lambda _: action())

    def set(self, *values: Any) -> None:
        """Gives each name its value for good. What the user or a release has added stays."""
        if self.target.startswith("$"):
            os.environ.setdefault(self.target[1:], *values)
        for owner in self.owners():
            for name, value in zip(self.names, values, strict=True):
                if not (self.adds and name in vars(owner)):
                    setattr(owner, name, value)

    def wrap(self, function: Callable[..., Any]) -> None:
        """Has `function` called for good, with the original first. A repeat does nothing."""
        for owner in self.owners():
            for name in self.names:
                if (self, id(owner), name) not in _wrapped:
                    _wrapped.add((self, id(owner), name))
                    setattr(owner, name, wrapper(getattr(owner, name), function))

    @contextlib.contextmanager
    def replaced(self, *values: Any, on: Any = None) -> Iterator[None]:
        """Gives each name its value within the block, and only for the instance `on` if given."""
        from unittest import mock  # It is slow to import.

        owners, changes = self.owners(), dict(zip(self.names, values, strict=True))
        with contextlib.ExitStack() as stack:
            for owner in owners if on is None else [on]:
                stack.enter_context(mock.patch.multiple(owner, **changes))
            yield


def wrapper(original: Any, function: Callable[..., Any]) -> Callable[..., Any]:
    """Returns a stand-in for `original` that calls `function` with it as the first argument."""
    return functools.wraps(original)(lambda *args, **kwargs: function(original, *args, **kwargs))


def every() -> list[Patch]:
    """Returns all patches, by scope. It loads their modules, so call `install()` first."""
    for found in pkgutil.walk_packages([os.path.dirname(__file__)], f"{__package__}."):
        if ".contrib." not in found.name:  # These stand in for modules, and patch nothing.
            importlib.import_module(found.name)
    return sorted(_declared, key=lambda patch: (list(Scope).index(patch.scope), patch.target))


def keras_packages() -> list[str]:
    """Names each Keras 2 that is loaded. On TensorFlow 2.15, tf.keras is not tf_keras."""
    of_tensorflow = sys.modules["tensorflow"].keras.layers.Layer.__module__.partition(".")[0]
    return sorted({of_tensorflow, "tf_keras"} & sys.modules.keys())


def _full_names(module: str) -> list[str]:
    if module.startswith("keras."):
        return [f"{package}.src{module.removeprefix('keras')}" for package in keras_packages()]
    package, dot, rest = module.partition(".")
    return [_PACKAGES.get(package + dot, package + dot) + rest]
