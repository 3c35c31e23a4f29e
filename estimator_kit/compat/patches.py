"""The registry of our patches to TensorFlow and its neighbours. Imports no TensorFlow.

Each module declares its own as `Patch` objects, and changes other people's code through them. A
patch records that it was applied, which `estimator-kit info --patches` shows.
`estimator_kit.installation` says which patches each way in applies, and in which order.
"""

import contextlib
import dataclasses
import enum
import functools
import importlib
import importlib.util
import inspect
import os
import pkgutil
import sys
from collections.abc import Callable, Iterator
from typing import Any

from estimator_kit.compat import import_hooks, moved_names, versions

_OPTIONAL_PACKAGES = (
    "_pytest", "cgi", "cloud_tpu_client", "cv2", "h5py", "jax", "jaxlib", "pandas", "scipy",
    "tensorflow_hub",
)  # fmt: skip


class Scope(enum.Enum):
    """Says in which processes a patch has any effect. Each value is a heading of the docs."""

    INSTALL = "After `install()`"
    LEGACY = "Under `run`, and after `install(tf1=True)`"
    RUN = "Under `run`"
    RUN_ON_TPU = "Under `run --tpu`, and when `check` runs a script"
    ENVIRONMENT = "With `ESTIMATOR_KIT` set"
    TF1 = "Under `--tf1`, and after `install(tf1=True)`"
    TF2 = "Under `run` without `--tf1`, and after `install(written_for=...)` with a 2.x"
    RELEASE = "Under `--written-for`, if it names a release from before the change"
    PYTHON2 = "Under `--python2`, and after `install(python2=True)`"
    BACKEND = "On `virtual://` and `pjrt://`"
    POD = "On `pjrt://` with several hosts"
    MODEL = "In a built model_fn"
    INPUT = "In a built input_fn"
    COMMAND = "In the commands"
    DRIVER = "In the commands and `train_and_evaluate`"
    FAST = "In the commands, under `run`, and from `make_estimator`"
    GUARD = "Under `check` and `compare`, in the guard on a script's files"
    CHECK = "Under `check`"
    COMPARE = "Under `compare`, on both sides"


class State(enum.Enum):
    """Says what has become of a patch in this process."""

    NOT_APPLIED = "Not applied"
    WAITING = "Waits for its module's import"
    APPLIED = "Applied"
    TEMPORARY = "Was applied for a time"


_declared: list["Patch"] = []
_states: dict["Patch", State] = {}
_wrapped: set[tuple["Patch", int, str]] = set()


@dataclasses.dataclass(frozen=True, eq=False)
class Patch:
    """One change to code or settings that are not ours. Making it enters it in the registry."""

    target: str
    """`$VARIABLE`, `libc:function`, or `module:Owner.name` with commas between several names. A
    module that starts with `python.` is TensorFlow's, with `estimator.` Estimator's, and with
    `keras.` Keras 2's."""
    scope: Scope
    reason: str
    adds: bool = False
    """Whether the names are new, so that only their owner must exist."""
    may_be_absent: bool = False
    """Whether some releases of its library lack the names, which is then no error."""
    on_demand: bool = False
    """Whether it waits for a case that needs it, while the rest of its scope is applied at once."""
    since: tuple[int, int] = versions.OLDEST
    until: tuple[int, int] = versions.NEWEST
    is_applied: Callable[[], bool] | None = None
    """Answers for code that applies the patch without importing the registry."""

    def __post_init__(self) -> None:
        _declared.append(self)

    @property
    def state(self) -> State:
        """What has become of it in this process."""
        if self.is_applied and self.is_applied():
            return State.APPLIED
        return _states.get(self, State.NOT_APPLIED)

    @property
    def applies(self) -> bool:
        """Whether it is for the TensorFlow that is loaded, and its library is installed."""
        package = self.module.partition(".")[0]
        if package in _OPTIONAL_PACKAGES and not importlib.util.find_spec(package):
            return False
        return self.since <= versions.minor(sys.modules["tensorflow"].__version__) <= self.until

    @property
    def releases(self) -> str:
        """The releases of TensorFlow that it is for, as text."""
        return " to ".join(map(versions.dotted, sorted({self.since, self.until})))

    @property
    def module(self) -> str:
        """The part of the target before the colon."""
        return self.target.partition(":")[0]

    @property
    def names(self) -> list[str]:
        """The attributes that it changes, without their module or class."""
        return self.target.rpartition(":")[2].rpartition(".")[2].split(",")

    @property
    def _variable(self) -> str | None:
        return self.target[1:] if self.target.startswith("$") else None

    def owners(self) -> list[Any]:
        """Returns the modules or classes that it changes. Raises VersionError if one is gone."""
        if self._variable or self.module == "libc":
            return []
        try:
            return [self._owner_in(name) for name in _full_names(self.module)]
        except (ImportError, AttributeError) as error:
            raise versions.VersionError(
                f"estimator-kit patches {self.target}, which is not there ({error}). Install a "
                "stock release of TensorFlow, with the tf-keras of the same version."
            ) from None

    def _owner_in(self, module: str) -> Any:
        path = self.target.partition(":")[2].split(".")[:-1]
        owner = functools.reduce(getattr, path, importlib.import_module(module))
        if not (self.adds or self.may_be_absent):
            for name in self.names:
                getattr(owner, name)
        return owner

    def on_import(self, action: Callable[[], object]) -> None:
        """Calls `action`, which applies the patch, once something else has imported its module."""
        (module,) = _full_names(self.module)
        _states.setdefault(self, State.WAITING)
        import_hooks.after_import(module, lambda _: action())

    @contextlib.contextmanager
    def applying(self, lasts: bool = True) -> Iterator[list[Any]]:
        """Yields the owners to a block that makes the change, and records it if the block succeeds.

        It serves the changes that `set`, `wrap` and `replaced` cannot express.
        """
        yield self.owners()
        _states[self] = State.APPLIED if lasts else State.TEMPORARY

    def set(self, *values: Any) -> None:
        """Gives each name its value for good. What the user or a release has added stays."""
        with self.applying() as owners:
            if self._variable:
                os.environ.setdefault(self._variable, *values)
            for owner in owners:
                for name, value in zip(self.names, values, strict=True):
                    if not (self.adds and name in vars(owner)):
                        setattr(owner, name, value)

    def overwrite(self, value: str) -> None:
        """Sets the environment variable for good, whatever the user has given it."""
        with self.applying():
            os.environ[self.target.removeprefix("$")] = value

    def wrap(self, function: Callable[..., Any]) -> None:
        """Has `function` called for good, with the original first. A repeat does nothing."""
        with self.applying() as owners:
            for owner in owners:
                for name in self.names:
                    if (self, id(owner), name) not in _wrapped:
                        _wrapped.add((self, id(owner), name))
                        setattr(owner, name, wrapper(getattr(owner, name), function))

    def add_names(self, look_up: Callable[[str], object]) -> None:
        """Has the module, once it is loaded, ask `look_up` for each name that it lacks."""
        (module,) = _full_names(self.module)
        import_hooks.add_names(module, look_up)
        self.on_import(lambda: _states.update({self: State.APPLIED}))

    @contextlib.contextmanager
    def replaced(self, *values: Any, on: Any = None) -> Iterator[None]:
        """Gives each name its value within the block, and only for the instance `on` if given."""
        from unittest import mock  # It is slow to import.

        changes = dict(zip(self.names, values, strict=True))
        with contextlib.ExitStack() as stack:
            with self.applying(lasts=False) as owners:
                if on is not None:
                    owners = [on]
                for owner in owners:
                    stack.enter_context(mock.patch.multiple(owner, **changes))
            yield

    @contextlib.contextmanager
    def overwritten(self, value: str) -> Iterator[None]:
        """Sets the environment variable within the block."""
        variable = self.target.removeprefix("$")
        with self.hidden():
            os.environ[variable] = value
            try:
                yield
            finally:
                os.environ.pop(variable, None)

    @contextlib.contextmanager
    def hidden(self) -> Iterator[None]:
        """Unsets the environment variable within the block."""
        variable = self.target.removeprefix("$")
        with self.applying(lasts=False):
            value = os.environ.pop(variable, None)
        try:
            yield
        finally:
            if value is not None:
                os.environ[variable] = value


def wrapper(original: Any, function: Callable[..., Any]) -> Callable[..., Any]:
    """Returns a stand-in for `original` that calls `function` with it as the first argument.

    It has the original's signature, unless `function` has a method `signature_for` to change that.
    """

    # It is no lambda, as AutoGraph cannot convert one that has another function's name.
    @functools.wraps(original)
    def call(*args: Any, **kwargs: Any) -> Any:
        return function(original, *args, **kwargs)

    if hasattr(function, "signature_for"):
        vars(call)["__signature__"] = function.signature_for(original)
    elif inspect.isfunction(original):  # `getfullargspec` does not follow `__wrapped__`.
        vars(call)["__signature__"] = inspect.signature(original)
    return call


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
    """Spells out a target's module. One of Keras's stands for that module in each Keras 2."""
    if module.startswith("keras."):
        return [f"{package}.src{module.removeprefix('keras')}" for package in keras_packages()]
    return [moved_names.full_name(module)]
