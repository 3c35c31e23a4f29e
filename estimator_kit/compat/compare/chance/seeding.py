"""Seeds Python and NumPy, so that both sides make the same data. Imports no TensorFlow."""

from __future__ import annotations

import collections
import contextlib
import random
import zlib
from typing import Any, Iterator

import numpy as np

from .. import script_source
from ..patching import declare, wrap

_SEEDS = "Stands in for the system's entropy, so that both sides make the same data"
_FUNCTIONS = [declare("numpy.random:default_rng,seed", _SEEDS), declare("random:seed", _SEEDS)]
_METHOD = declare("random:Random.seed", _SEEDS)

_seeds_given: collections.Counter[str] = collections.Counter()


def prepare() -> None:
    """Seeds the global generators, and each that is later made or seeded without a seed."""
    seed(0)
    for target in _FUNCTIONS:
        wrap(target, _with_a_seed)
    wrap(
        _METHOD, lambda real, own, *args, **kwargs: _with_a_seed(real.__get__(own), *args, **kwargs)
    )


def seed(number: int) -> None:
    """Resets the global generators of Python and NumPy."""
    random.seed(number)
    np.random.seed(number)


@contextlib.contextmanager
def keeping_random_state() -> Iterator[None]:
    """Restores both global generators after the block.

    Some releases of TensorFlow draw random numbers as they load.
    """
    python_state, numpy_state = random.getstate(), np.random.get_state()
    yield
    random.setstate(python_state)
    np.random.set_state(numpy_state)


def _with_a_seed(real: Any, *args: Any, **kwargs: Any) -> Any:
    """Calls `real`. For a missing seed it gives one that depends on who asks, and how often."""
    if any(each is not None for each in (*args[:1], kwargs.get("seed"), kwargs.get("a"))):
        return real(*args, **kwargs)
    names = script_source.calling_modules()
    asker = next((x for x in names if x != "random" and "compare" not in x), "")
    asker = asker.rpartition(".")[2]  # A library's modules have moved between releases.
    _seeds_given[asker] += 1
    return real(zlib.crc32(f"{asker} {_seeds_given[asker]}".encode()))
