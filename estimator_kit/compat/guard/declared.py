"""Enters the guard's hooks in the registry of patches, which the old interpreter cannot import."""

from estimator_kit.compat.guard import hooks, start  # noqa: F401
from estimator_kit.compat.patches import Patch, Scope

PATCHES = [Patch(x.target, Scope.GUARD, x.reason) for x in hooks.HOOKS if x.reason]
