"""Makes a script's own Python repeat, and keeps it from deleting a model. Imports no TensorFlow."""

from __future__ import annotations

import contextlib
import os
import random
from typing import Any, Iterator

import numpy as np

from .patching import declare, wrap

_SPARES = "Many scripts start by deleting their model directory"
_DELETION = declare("shutil:rmtree", _SPARES)
_CREATION = declare("os:mkdir", "A script may make that directory again")
_GENERATOR = declare("numpy.random:default_rng", "Seeds it, so that both sides make the same data")

_spared: list[str] = []


def prepare() -> None:
    seed()
    wrap(_DELETION, spare_checkpoints)
    wrap(_CREATION, _make_folder)
    if hasattr(np.random, "default_rng"):
        wrap(_GENERATOR, lambda make, seed=None: make(_drawn() if seed is None else seed))


def seed() -> None:
    random.seed(0)
    np.random.seed(0)


@contextlib.contextmanager
def drawing_aside() -> Iterator[None]:
    """Some releases of TensorFlow draw random numbers as they load."""
    of_python, of_numpy = random.getstate(), np.random.get_state()
    yield
    random.setstate(of_python)
    np.random.set_state(of_numpy)


def _drawn() -> int:
    return int(np.random.randint(1 << 30))


def spare_checkpoints(delete: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
    """A bucket is spared unseen."""
    name = os.fsdecode(path)
    found = (x for _, _, names in os.walk(name) for x in names)
    if "://" in name or any(x == "checkpoint" or x.endswith(".index") for x in found):
        _spared.append(os.path.abspath(name))
        return None
    return delete(path, *args, **kwargs)


def counts_as_deleted(path: Any) -> bool:
    whole = os.path.join(os.path.abspath(os.fsdecode(path)), "")
    return any(whole.startswith(os.path.join(each, "")) for each in _spared)


def _make_folder(make: Any, path: Any, *args: Any, **kwargs: Any) -> None:
    if not (_spared and counts_as_deleted(path) and os.path.isdir(path)):
        make(path, *args, **kwargs)
