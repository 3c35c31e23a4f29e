"""Makes a script's own Python repeat. Imports no TensorFlow."""

from __future__ import annotations

import contextlib
import random
from typing import Iterator

import numpy as np

from .patching import declare, wrap

_GENERATOR = declare("numpy.random:default_rng", "Seeds it, so that both sides make the same data")


def prepare() -> None:
    seed()
    if hasattr(np.random, "default_rng"):
        wrap(_GENERATOR, lambda make, seed=None: make(_drawn() if seed is None else seed))


def seed() -> None:
    random.seed(0)
    np.random.seed(0)


@contextlib.contextmanager
def keeping_random_state() -> Iterator[None]:
    """Some releases of TensorFlow draw random numbers as they load."""
    of_python, of_numpy = random.getstate(), np.random.get_state()
    yield
    random.setstate(of_python)
    np.random.set_state(of_numpy)


def _drawn() -> int:
    return int(np.random.randint(1 << 30))
