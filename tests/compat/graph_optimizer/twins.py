"""Runs one graph in a plain session and in an optimized one."""

import collections
import dataclasses

import numpy as np
import tensorflow.compat.v1 as tf

from estimator_kit.compat.graph_optimizer import session as optimized_sessions
from estimator_kit.compat.speed import stepping


@dataclasses.dataclass
class Outcome:
    steps: list
    weights: dict
    op_types: collections.Counter
    """How often a step of the optimized copy has each type of op."""


def open_session(work, optimized, config=None):
    """Returns a started session for the default graph."""
    if optimized:
        with stepping.optimized(tf.get_default_graph(), work):
            session = tf.Session(config=config)
        assert isinstance(session, optimized_sessions.OptimizedSession)
    else:
        session = tf.Session(config=config)
    session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
    session.run([tf.tables_initializer(), tf.get_collection("iterators")])
    return session


def run(work, optimized, steps=3, feeds=None):
    """Takes steps of the default graph, until its input ends."""
    results = []
    with open_session(work, optimized) as session:
        try:
            for _ in range(steps):
                results.append(session.run(work, feeds))
        except tf.errors.OutOfRangeError:
            pass
        weights = session.run({each.op.name: each for each in tf.global_variables()})
        live = session.runtime.copy.live if optimized else []
        return Outcome(results, weights, collections.Counter(op.type for op in live))


def assert_same(build, steps=3, feeds=None, tolerance=1e-5):
    """Checks that a graph gives the same with the optimizer, and returns the copy's op types.

    `build` makes the graph, and returns what a step fetches. The tolerance is relative to the
    largest value of each tensor.
    """
    with tf.Graph().as_default():
        tf.set_random_seed(1)
        work = build()
        plain, optimized = (run(work, each, steps, feeds) for each in (False, True))
    assert plain.steps
    assert_close((optimized.steps, optimized.weights), (plain.steps, plain.weights), tolerance)
    return optimized.op_types


def assert_close(actual, expected, tolerance=1e-5):
    tf.nest.assert_same_structure(actual, expected)
    pairs = zip(tf.nest.flatten(actual), tf.nest.flatten(expected), strict=True)
    for found, wanted in ((np.asarray(x), np.asarray(y)) for x, y in pairs):
        assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype)
        if wanted.dtype.kind == "f":
            size = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
            np.testing.assert_allclose(found, wanted, rtol=0, atol=tolerance * size)
        else:
            np.testing.assert_array_equal(found, wanted)
