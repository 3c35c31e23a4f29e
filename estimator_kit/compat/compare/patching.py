"""All that a side changes, and why. `declared` lists it with our other patches."""

from __future__ import annotations

import functools
import importlib
import inspect
from typing import Any, Callable

REASONS: dict[str, str] = {}
_PACKAGES = {"python": "tensorflow.python", "estimator": "tensorflow_estimator.python.estimator"}


def declare(target: str, reason: str) -> str:
    """Takes a target as `Patch` does."""
    REASONS[target] = reason
    return target


def wrap(target: str, function: Callable[..., Any]) -> None:
    """Has `function` called in its place, with the original first.

    An old release may lack some of the target's names.
    """
    module, _, path = target.partition(":")
    package, dot, rest = module.partition(".")
    *owners, names = path.split(".")
    try:
        owner = importlib.import_module(_PACKAGES.get(package, package) + dot + rest)
    except ModuleNotFoundError:
        return
    owner = functools.reduce(getattr, owners, owner)
    for name in names.split(","):
        if hasattr(owner, name):
            setattr(owner, name, _stand_in(getattr(owner, name), function))


def by_name(function: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    """Returns the arguments of a call by their names, with the defaults of those left out."""
    bound = inspect.signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    return dict(bound.arguments)


def _stand_in(real: Any, function: Callable[..., Any]) -> Callable[..., Any]:
    stand_in: Any = functools.wraps(real)(lambda *args, **kwargs: function(real, *args, **kwargs))
    stand_in.autograph_info__ = None  # AutoGraph calls such a function as it is.
    return stand_in
