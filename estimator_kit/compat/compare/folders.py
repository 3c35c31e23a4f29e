"""Keeps a script from deleting a model, and lets it run twice. Imports no TensorFlow."""

from __future__ import annotations

import os
import pathlib
import time
from typing import Any

from .patching import declare, wrap

SPARES = "Many scripts start by deleting their model directory"
_TREES = declare("shutil:rmtree", SPARES)
_FILES = [declare(x, SPARES) for x in ("os:remove,rmdir,unlink", "pathlib:Path.rmdir,unlink")]
_CREATIONS = [
    declare(target, "A script may make that directory again, or one that the old side has made")
    for target in ("os:mkdir", "pathlib:Path.mkdir")
]
_START = time.time()

_spared: list[str] = []


def guard(folder: str, old_folder: str) -> None:
    """Takes this side's folder and the old side's."""
    ours, theirs = (pathlib.Path(each, "made-folders") for each in (folder, old_folder))
    ours.touch()
    made_before = set(theirs.read_bytes().split(b"\0"))

    def make_folder(make: Any, path: Any, *args: Any, **kwargs: Any) -> None:
        name = os.fsencode(_whole(path))
        if not (os.path.isdir(path) and (name in made_before or counts_as_deleted(path))):
            make(path, *args, **kwargs)
            with ours.open("ab") as file:
                file.write(name + b"\0")
        made_before.discard(name)

    wrap(_TREES, spare_tree)
    for target in _FILES:
        wrap(target, spare_file)
    for target in _CREATIONS:
        wrap(target, make_folder)


def spare_tree(delete: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
    if any(_has_checkpoints(names) for _, _, names in os.walk(os.fsdecode(path))):
        return _spared.append(_whole(path))
    return spare_file(delete, path, *args, **kwargs)


def spare_file(delete: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
    """A bucket is spared unseen. A new file, such as a lock, is the script's to delete."""
    if "://" in os.fsdecode(path) or (kwargs.get("dir_fd") is None and _is_of_a_model(path)):
        return _spared.append(_whole(path))
    return delete(path, *args, **kwargs)


def counts_as_deleted(path: Any) -> bool:
    whole = os.path.join(_whole(path), "")
    return any(whole.startswith(os.path.join(each, "")) for each in _spared)


def _is_of_a_model(path: Any) -> bool:
    whole = pathlib.Path(_whole(path))
    if not (os.path.isdir(path) or (os.path.isfile(path) and os.path.getmtime(path) < _START)):
        return False
    is_within = any(os.path.isfile(each / "checkpoint") for each in (whole, *whole.parents))
    return is_within or os.path.exists(f"{os.path.splitext(whole)[0]}.index")


def _has_checkpoints(names: list[str]) -> bool:
    return any(name == "checkpoint" or name.endswith(".index") for name in names)


def _whole(path: Any) -> str:
    name = os.fsdecode(path)
    return name if "://" in name else os.path.realpath(name)
