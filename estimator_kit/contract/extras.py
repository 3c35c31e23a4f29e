"""Imports what only an extra installs."""

import importlib
from typing import Any

from estimator_kit.contract.errors import UsageError


def imported(module: str, extra: str, needed_by: str) -> Any:
    """Imports and returns the module, or raises a UsageError that names the extra to install."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise UsageError(
            f"{needed_by} needs the package {module}. Run: pip install 'estimator-kit[{extra}]'"
        ) from None
