"""Enters the guard's hooks in the registry of patches, which the old interpreter cannot import."""

import sys

from estimator_kit.compat.guard import hooks, start  # noqa: F401
from estimator_kit.compat.patches import Patch, Scope


def _is_on() -> bool:
    """Returns whether `hooks.install` has run, which leaves a finder on `sys.meta_path`."""
    return any(type(finder).__module__ == hooks.__name__ for finder in sys.meta_path)


PATCHES = [
    Patch(hook.target, Scope.GUARD, hook.reason, is_applied=_is_on)
    for hook in hooks.HOOKS
    if hook.reason
]
