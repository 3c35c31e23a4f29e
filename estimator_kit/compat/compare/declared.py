"""Enters a side's patches in the registry, which the old interpreter cannot import."""

from estimator_kit.compat.compare import interception, patching  # noqa: F401
from estimator_kit.compat.patches import Patch, Scope

PATCHES = [Patch(target, Scope.COMPARE, reason) for target, reason in patching.REASONS.items()]
