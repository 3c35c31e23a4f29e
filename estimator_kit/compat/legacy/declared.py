"""Enters in the registry the patches of the modules that load as Python starts.

The registry is too slow for them to import, so each of these asks whether it was applied.
"""

from estimator_kit.compat.legacy import redirect
from estimator_kit.compat.legacy.ecosystem import old_names
from estimator_kit.compat.patches import Patch, Scope

_IMPORT_STATEMENT = Patch(
    "builtins:__import__",
    Scope.LEGACY,
    "What `tensorflow` and `keras` mean must depend on who imports them",
    is_applied=redirect.is_applied,
)
_IMPORT_FUNCTION = Patch(
    "importlib:import_module",
    Scope.LEGACY,
    "Must agree with the import statement",
    is_applied=redirect.is_applied,
)
_OLD_PROTOS = Patch(
    "sys:meta_path",
    Scope.LEGACY,
    "Builds old `_pb2.py` files, which protobuf refuses, and serves NumPy's moved modules",
    is_applied=old_names.are_restored,
)
_OLD_NAMES = [
    Patch(
        f"{module}:{','.join(sorted(old_names.lost_by(module)))}",
        Scope.LEGACY,
        "Has been removed",
        adds=True,
        is_applied=old_names.are_restored,
    )
    for module in old_names.MOVED_NAMES
]
