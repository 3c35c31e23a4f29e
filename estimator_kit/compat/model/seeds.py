"""Makes a graph's seed govern its layers' initial weights, as it did in TensorFlow 1."""

import contextlib
import random
from collections.abc import Iterator

import tensorflow as tf


@contextlib.contextmanager
def initializers_follow_graph_seed() -> Iterator[None]:
    """Seeds Python's `random` with the graph's seed within the block, if the graph has one.

    Keras initializers, the default in `tf.layers` too, take their seeds from `random`.
    """
    seed = tf.compat.v1.get_default_graph().seed
    if seed is None:
        yield
        return
    with python_state_restored():
        random.seed(seed)
        yield


@contextlib.contextmanager
def python_state_restored() -> Iterator[None]:
    """Undoes what the block draws from Python's `random`."""
    state = random.getstate()
    try:
        yield
    finally:
        random.setstate(state)
