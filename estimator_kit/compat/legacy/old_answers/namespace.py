"""Puts a function with an old release's answers wherever legacy code would find today's.

For 1.x, `tf.compat.v1` itself changes. TensorFlow's own modules and the 2.x API do not, as
TensorFlow and the builders count on today's answers there: 1.x code gets views of them. For 2.x,
the whole public API changes.
"""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from types import FunctionType, ModuleType
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf

from estimator_kit.compat.legacy.old_answers import signatures
from estimator_kit.compat.legacy.releases import written_for
from estimator_kit.compat.legacy.views import View
from estimator_kit.compat.patches import Patch, Scope

Function = Callable[..., Any]
_Declared = TypeVar("_Declared", bound=Function)

_API = "tensorflow._api.v2"
_FIRST_2X, _AFTER_2_15 = "2.0", "2.16"
_waiting: list[tuple[Patch, str, Function]] = []
_stand_ins: dict[Function, Function] = {}
"""By the innermost function, as TensorFlow exports some both bare and wrapped."""
_every_stand_in: set[Function] = set()


def restores(names: str, reason: str, before: str = _FIRST_2X) -> Callable[[_Declared], _Declared]:
    """Declares that a function stands for those of `tf.compat.v1`, such as `math.angle,real`.

    It is called with today's function first. Its other parameters are the old signature, unless
    they have `*args`. If several are declared, each later one gets the one before as today's.

    It serves code for the releases `before` a change, where "2.16" is any that came after 2.15. In
    2.x it also stands for the functions of `tf`, if they are the same or it has `*args`.
    """
    target = f"tensorflow:compat.v1.{names}"
    if before == _FIRST_2X:
        patch = Patch(target, Scope.TF1, f"In 1.15, {reason}")
    elif before == _AFTER_2_15:
        patch = Patch(target, Scope.LEGACY, f"Up to 2.15, {reason}")
    else:
        patch = Patch(
            target, Scope.RELEASE, f"In 1.15 and before {before}, {reason}", on_demand=True
        )

    def declare(function: _Declared) -> _Declared:
        _waiting.append((patch, before, function))
        return function

    return declare


def is_dispatched(value: Any) -> bool:
    """Returns whether TensorFlow hands calls with this value to other code, as for a Keras tensor.

    A function that would take several ops for today's one leaves such a call to today's.
    """
    plain = (tf.Tensor, tf.Variable, np.ndarray, np.generic, list, tuple, int, float)
    return not isinstance(value, plain)


@restores(
    "experimental.dispatch_for_api", "it took each public function, stand-ins included", _AFTER_2_15
)
def _dispatch_for_api(today: Function, api: Function, *signatures: Any) -> Any:
    while api in _every_stand_in:
        api = api.__wrapped__  # type: ignore[attr-defined]
    return today(api, *signatures)


def install() -> None:
    """Puts each function that the code's release needs under all the names that today's has."""
    is_tf1 = written_for.is_tf1()
    for patch, before, function in _waiting:
        if written_for.is_before(*written_for.numbers(before)):
            with patch.applying() as (owner,):
                for name in patch.names:
                    _stand_in_for(owner, name, function)
                    if not is_tf1:
                        _stand_in_for_the_twin(patch, owner, name, function)
    _waiting.clear()
    packages = (f"{_API}.compat.v1", "tensorflow.compat.v1") if is_tf1 else (_API, "tensorflow")
    for module, changed in _modules_with_changes(*packages):
        if not module.__name__.startswith("tensorflow.python"):
            for name, function in changed.items():
                setattr(module, name, function)


def _stand_in_for(owner: ModuleType, name: str, function: Function) -> None:
    today = getattr(owner, name)
    stand_in = signatures.stand_in(function, _stand_in_of(today) or today)
    # It pickles by these. TensorFlow's modules cache by a name's identity, and have today's
    # function under this one.
    stand_in.__module__, stand_in.__qualname__ = owner.__name__, sys.intern(name)
    _stand_ins[inspect.unwrap(today)] = stand_in
    _every_stand_in.add(stand_in)


def _stand_in_of(member: Any) -> Function | None:
    return _stand_ins.get(inspect.unwrap(member)) if isinstance(member, FunctionType) else None


def _stand_in_for_the_twin(patch: Patch, owner: ModuleType, name: str, function: Function) -> None:
    """Does the same for the other function that `tf` may have under this name."""
    path = patch.target.partition("compat.v1.")[2].split(".")[:-1]
    module = functools.reduce(getattr, path, tf)
    twin = getattr(module, name, None)
    is_another = twin and inspect.unwrap(twin) is not inspect.unwrap(getattr(owner, name))
    if is_another and signatures.takes_any_arguments(function):
        _stand_in_for(module, name, function)


def views() -> dict[str, ModuleType]:
    """Returns a view of each private module and each of `tf.compat.v2` that has such a function."""
    found: dict[str, ModuleType] = {}
    for module, changed in _modules_with_changes("tensorflow.python.ops", f"{_API}.compat.v2"):
        name = module.__name__.replace(_API, "tensorflow")
        found[name] = _WritingThrough(name, module, changed)
    return found


class _WritingThrough(View):
    """A view whose module also gets what is assigned to it, as scripts patch TensorFlow so."""

    _viewed: ModuleType | None = None  # Until `View` has set its own attributes.

    def __init__(self, name: str, module: ModuleType, own: dict[str, Function]) -> None:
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
            members = {name: _stand_in_of(each) for name, each in vars(module).items()}
            if changed := {name: each for name, each in members.items() if each}:
                yield module, changed
