"""Reads TOML files, which Python can do by itself only from 3.11 on."""

import pathlib
import sys
from typing import Any

from estimator_kit.compat.legacy.releases import pins


def read_toml(path: pathlib.Path) -> dict[str, Any]:
    """Returns a file's tables. Raises ValueError if it is not TOML."""
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    return tomllib.loads(pins.read_text(path))
