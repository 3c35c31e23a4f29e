"""All that a side changes, and why. `declared` lists it with our other patches."""

from __future__ import annotations

import functools
import importlib
from typing import Any, Callable

REASONS: dict[str, str] = {}
_PACKAGES = {"python": "tensorflow.python", "estimator": "tensorflow_estimator.python.estimator"}


def declare(target: str, reason: str) -> str:
    """Takes a target as `Patch` does."""
    REASONS[target] = reason
    return target


def wrap(target: str, function: Callable[..., Any]) -> None:
    """Has `function` called in its place, with the original first."""
    module, _, path = target.partition(":")
    package, dot, rest = module.partition(".")
    *owners, names = path.split(".")
    owner = importlib.import_module(_PACKAGES.get(package, package) + dot + rest)
    owner = functools.reduce(getattr, owners, owner)
    for name in names.split(","):
        setattr(owner, name, _stand_in(getattr(owner, name), function))


def _stand_in(real: Any, function: Callable[..., Any]) -> Callable[..., Any]:
    return functools.wraps(real)(lambda *args, **kwargs: function(real, *args, **kwargs))
