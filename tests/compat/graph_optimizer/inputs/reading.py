"""Reads one pipeline in a plain session and in an optimized one."""

import numpy as np
import tensorflow.compat.v1 as tf

from estimator_kit.compat import graphs
from tests.compat.graph_optimizer import twins


def batches_of(dataset, one_shot=False):
    if one_shot:
        return tf.data.make_one_shot_iterator(dataset).get_next()
    iterator = tf.data.make_initializable_iterator(dataset)
    tf.add_to_collection("iterators", iterator.initializer)
    return iterator.get_next()


def assert_same(make_dataset, one_shot=False):
    """Checks that all batches have the same bits, and returns the types of the copy's stages."""
    with tf.Graph().as_default():
        tf.set_random_seed(1)
        batch = batches_of(make_dataset(), one_shot)
        expected, actual = [], []
        with twins.open_session(batch, False) as session:
            _read(session, batch, expected)
        with twins.open_session(batch, True) as session:
            _read(session, batch, actual)
            types = _stage_types(session.runtime.copy)
    assert expected
    assert len(actual) == len(expected)
    twins.assert_close(actual, expected, tolerance=0)
    return types


def _read(session, batch, results):
    try:
        while True:
            results.append(tf.nest.map_structure(np.asarray, session.run(batch)))
    except tf.errors.OutOfRangeError:
        pass


def _stage_types(copy):
    types = [op.type for op in copy.live]
    types += [node.op for node in graphs.nodes_within(copy.ops("OneShotIterator"))]
    return [each for each in types if "Dataset" in each]
