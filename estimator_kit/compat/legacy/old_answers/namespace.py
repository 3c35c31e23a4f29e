"""Puts a function with 1.15's answers wherever 1.x code would find today's.

`tf.compat.v1` itself changes. TensorFlow's own modules and the 2.x API do not, as TensorFlow and
the builders count on today's answers there: 1.x code gets views of them.
"""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, TypeVar

from estimator_kit.compat.legacy.originals import functions
from estimator_kit.compat.legacy.views import View
from estimator_kit.compat.patches import Patch, Scope

Function = Callable[..., Any]
_Declared = TypeVar("_Declared", bound=Function)

_API = "tensorflow._api.v2.compat"
_waiting: list[tuple[Patch, Function]] = []
_by_identity: dict[int, tuple[Function, Function]] = {}


def restores(names: str, reason: str) -> Callable[[_Declared], _Declared]:
    """Declares that a function stands for those of `tf.compat.v1`, such as `math.angle,real`.

    It is called with today's function first. Its other parameters are the old signature.
    """
    patch = Patch(f"tensorflow:compat.v1.{names}", Scope.TF1, reason)

    def declare(function: _Declared) -> _Declared:
        _waiting.append((patch, function))
        return function

    return declare


def loads_original(names: str, module: str, reason: str) -> None:
    """Declares that 1.15's own functions serve, from a module such as `ops.math_ops`."""

    def call(today: Function, /, *args: Any, **kwargs: Any) -> Any:
        return functions.load(f"tensorflow.python.{module}", today.__name__)(*args, **kwargs)

    restores(names, f"{reason}. Needs `install-contrib`")(call)


def install() -> None:
    """Puts each declared function under all the names that today's has in `tf.compat.v1`."""
    while _waiting:
        patch, function = _waiting.pop(0)
        with patch.applying() as (owner,):
            for name in patch.names:
                today = getattr(owner, name)
                _by_identity[id(today)] = today, _stand_in(function, today, owner, name)
    for module, changed in _modules_with_changes(f"{_API}.v1", "tensorflow.compat.v1"):
        for name, function in changed.items():
            setattr(module, name, function)


def views() -> dict[str, ModuleType]:
    """Returns a view of each private module and each of `tf.compat.v2` that has such a function."""
    found: dict[str, ModuleType] = {}
    for module, changed in _modules_with_changes("tensorflow.python.ops", f"{_API}.v2"):
        name = module.__name__.replace(_API, "tensorflow.compat")
        found[name] = _WritingThrough(name, module, changed)
    return found


class _WritingThrough(View):
    """A view whose module also gets what is assigned to it, as scripts patch TensorFlow so."""

    def __init__(self, name: str, module: ModuleType, own: dict[str, Function]) -> None:
        vars(self)["_viewed"] = None  # Until `View` has set its own attributes.
        super().__init__(name, module)
        vars(self).update(own, _viewed=module)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if self._viewed:
            setattr(self._viewed, name, value)


def _modules_with_changes(*packages: str) -> Iterator[tuple[ModuleType, dict[str, Function]]]:
    """Yields each loaded module of the packages, with the stand-ins for its functions."""
    for module_name, module in list(sys.modules.items()):
        if f"{module_name}.".startswith(tuple(f"{each}." for each in packages)):
            members = vars(module).items()
            changed = {name: _by_identity[id(x)][1] for name, x in members if id(x) in _by_identity}
            if changed:
                yield module, changed


def _stand_in(function: Function, today: Function, owner: ModuleType, name: str) -> Function:
    """Returns `function` with `today` filled in. It can be inspected and pickled as `today` can."""

    @functools.wraps(today, updated=())
    def stand_in(*args: Any, **kwargs: Any) -> Any:
        return function(today, *args, **kwargs)

    parameters = list(inspect.signature(function).parameters.values())[1:]
    if parameters and parameters[0].kind != inspect.Parameter.VAR_POSITIONAL:
        plain = [each.replace(annotation=each.empty) for each in parameters]
        stand_in.__signature__ = inspect.Signature(plain)  # type: ignore[attr-defined]
    # TensorFlow's modules cache by a name's identity, and have today's function under this one.
    stand_in.__module__, stand_in.__qualname__ = owner.__name__, sys.intern(name)
    return stand_in
