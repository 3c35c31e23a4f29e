"""Adds modules to `tf`, `tf.compat.v1` and `tf.compat.v2`."""

import importlib
import os
import re
import sys
from types import ModuleType

_NAMESPACE = re.compile(r"tensorflow(\._api\.v2(?=\.))?(\.compat\.v[12])*")


def all_of_tensorflow() -> list[tuple[ModuleType, str]]:
    """Returns each top-level namespace with its API version, "v1" or "v2".

    There are many: `import tensorflow.compat.v1` runs the file behind `tf.compat.v1` again and
    makes a second module, and both nest further `compat` packages.
    """
    importlib.import_module("tensorflow.compat.v1")
    importlib.import_module("tensorflow.compat.v2")
    return [
        (module, "v1" if name.endswith(".v1") else "v2")
        for name, module in list(sys.modules.items())
        if _NAMESPACE.fullmatch(name)
    ]


def attach(namespace: ModuleType, name: str, package: ModuleType) -> None:
    """Offers `package` both as an attribute and to import statements."""
    setattr(namespace, name, package)
    parent_folder = os.path.dirname(package.__path__[0])
    namespace.__path__ = [parent_folder, *namespace.__path__]
