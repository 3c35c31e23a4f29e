"""Declares how earlier releases behaved, and restores that for the release that was named.

A module describes one change with `before`, as a function that is given today's one first:

    @history.before("2.9", "keras.engine.training:Model.predict", "it printed nothing")
    def _predict(predict, model, *args, **kwargs): ...
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from estimator_kit.compat.legacy.releases import written_for
from estimator_kit.compat.patches import Patch, Scope

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _Change(NamedTuple):
    """One patch, and the releases that need it: from `first` on, and before `changed_in`."""

    first: str
    changed_in: str
    patch: Patch
    function: Callable[..., Any]


_changes: list[_Change] = []


def patch(changed_in: str, target: str, reason: str, adds: bool = False) -> Patch:
    """Declares a patch for code that was written for a release before `changed_in`."""
    if changed_in == "2.16":  # It stands for every later release, so no flag is needed.
        return Patch(target, Scope.TF2, f"Up to 2.15, {reason}", adds)
    return Patch(target, Scope.RELEASE, f"Before {changed_in}, {reason}", adds, on_demand=True)


def before(
    changed_in: str, target: str, reason: str, first: str = "2.0"
) -> Callable[[_Function], _Function]:
    """Returns a decorator that has a function wrap `target`, for the releases before a change."""

    def declare(function: _Function) -> _Function:
        _changes.append(_Change(first, changed_in, patch(changed_in, target, reason), function))
        return function

    return declare


def is_before(release: str) -> bool:
    """Returns whether the code was written for a release older than this one."""
    return written_for.is_before(*written_for.numbers(release))


def restore() -> None:
    """Applies each declared change that concerns the named release."""
    for change in _changes:
        if is_before(change.changed_in) and not is_before(change.first):
            change.patch.wrap(change.function)
