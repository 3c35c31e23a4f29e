"""Finds functions by the names that the command line gives."""

import importlib
import importlib.util
import os
import pathlib
import re
import sys
import zlib
from types import ModuleType
from typing import Any

from estimator_kit.contract.errors import UsageError


def resolve(reference: str, flag: str, must_call: bool = True) -> Any:
    """Imports `module:attr` or `path/to/file.py:attr`."""
    module_name, _, attribute = reference.rpartition(":")
    is_relative_import = module_name.startswith(".") and "/" not in module_name
    if not module_name or not attribute or is_relative_import:
        raise UsageError(f"{flag} takes module:attr, such as my_model:my_fn, not {reference!r}.")
    load = _load_file if module_name.endswith(".py") else _load_module
    found: Any = load(module_name, flag)
    for name in attribute.split("."):
        found = getattr(found, name, None)
    if found is None or (must_call and not callable(found)):
        raise UsageError(f"{flag}: {module_name} has no function named {attribute!r}.")
    return found


def _load_module(name: str, flag: str) -> ModuleType:
    _search_in(os.getcwd())  # `python -m` looks here, and the console script should too.
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise  # Their module exists, and the traceback shows which of its imports failed.
        raise UsageError(
            f"{flag}: there is no module {name!r} in {os.getcwd()} or on PYTHONPATH."
        ) from None


def _load_file(filename: str, flag: str) -> ModuleType:
    path = pathlib.Path(filename).expanduser().resolve()
    if not path.is_file():
        raise UsageError(f"{flag}: {filename} does not exist. Check the path.")
    # Named by its whole path, as its stem may be another file's or a standard module's.
    name = re.sub(r"\W", "_", path.stem) + f"_{zlib.crc32(bytes(path)):x}"
    if name not in sys.modules:
        _search_in(str(path.parent))  # It may import the files beside it.
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None
        assert spec.loader is not None
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def _search_in(folder: str) -> None:
    if folder not in sys.path:
        sys.path.insert(0, folder)


def import_builder(module_name: str) -> ModuleType:
    """Imports from `model_fns` or `input_fns`, unless a user's module hides the package."""
    package = module_name.partition(".")[0]
    spec = importlib.util.find_spec(package)
    origin = spec.origin if spec else None
    if origin and not pathlib.Path(origin).with_name("py.typed").exists():
        raise UsageError(
            f"{origin} hides estimator-kit's own {package}, which these flags need. "
            "Rename it, or give both --model-fn and --input-fn."
        )
    return importlib.import_module(module_name)
