"""Seeds Python and NumPy, so that both sides make the same data. Imports no TensorFlow."""

from __future__ import annotations

import contextlib
import random
from typing import Iterator

import numpy as np

from .patching import declare, wrap

_GENERATOR = declare("numpy.random:default_rng", "Seeds it, so that both sides make the same data")


def prepare() -> None:
    """Seeds the global generators, and each that `default_rng` later makes without a seed."""
    seed()
    if hasattr(np.random, "default_rng"):
        wrap(_GENERATOR, lambda make, seed=None: make(_next_seed() if seed is None else seed))


def seed() -> None:
    """Resets the global generators of Python and NumPy."""
    random.seed(0)
    np.random.seed(0)


@contextlib.contextmanager
def keeping_random_state() -> Iterator[None]:
    """Restores both global generators after the block.

    Some releases of TensorFlow draw random numbers as they load.
    """
    python_state, numpy_state = random.getstate(), np.random.get_state()
    yield
    random.setstate(python_state)
    np.random.set_state(numpy_state)


def _next_seed() -> int:
    return int(np.random.randint(1 << 30))
