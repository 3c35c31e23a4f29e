"""Small datasets, and all that a program sees when it reads one."""

import collections
import itertools

import numpy as np
import tensorflow as tf

from tests.differential import observing
from tests.differential.families.stateful.running import api

__all__ = [
    "Pair", "branching", "drained", "elements", "numbers", "options_with", "records", "resumed",
    "rows", "sequences", "stopping",
]  # fmt: skip

v1 = tf.compat.v1
Pair = collections.namedtuple("Pair", "first second")
_MOST = 24


def numbers(*limits):
    return api().data.Dataset.range(*limits or [7])


def rows(value):
    return api().data.Dataset.from_tensor_slices(value)


def records():
    """Returns pairs of features and a label."""
    features = {"x": np.arange(10.0, dtype="float32").reshape(5, 2), "s": list("abcde")}
    return rows((features, [0, 1, 1, 0, 1]))


def sequences(dtype="int64"):
    """Returns vectors of several lengths."""
    return rows([2, 0, 3, 1, 5, 2]).map(lambda length: tf.cast(tf.range(length) + 1, dtype))


def branching(number):
    """Needs AutoGraph, in a dataset."""
    if number > 2:
        return number * 10
    return number


def stopping(number):
    """Ends a map early, as `tf.py_func` lets it."""
    if number == 3:
        raise StopIteration
    return number


def options_with(**values):
    """Returns Options. Two underscores in a keyword stand for a dot."""
    options = tf.data.Options()
    for path, value in values.items():
        group, _, name = path.rpartition("__")
        setattr(getattr(options, group) if group else options, name, value)
    return options


def elements(dataset, passes=1, one_shot=False):
    """Returns a dataset's static shapes and dtypes, and its first elements in each pass."""
    told = v1.data.get_output_shapes(dataset), v1.data.get_output_types(dataset)
    if tf.executing_eagerly():
        return told, [_joined(list(itertools.islice(dataset, _MOST))) for _ in range(passes)]
    if one_shot:
        return told, drained(v1.data.make_one_shot_iterator(dataset).get_next())
    iterator = v1.data.make_initializable_iterator(dataset)
    element = iterator.get_next()
    return told, [drained(element, iterator.initializer) for _ in range(passes)]


def drained(element, initializer=None, feeds=None):
    """Fetches an iterator's element until its end."""
    session, found = observing.session(), []
    if initializer is not None:
        session.run(initializer, feeds)
    try:
        while len(found) < _MOST:
            found.append(session.run(element, feeds))
    except tf.errors.OutOfRangeError:
        pass
    return _joined(found)


def _joined(found):
    """Stacks scalars, which keeps a recording small."""
    if found and all(isinstance(x, (np.generic, tf.Tensor)) and x.shape == () for x in found):
        return np.array([np.asarray(x) for x in found])
    return found


def resumed(dataset, make_saveable):
    """Saves an iterator after one element, and reads on before and after restoring it."""
    iterator = v1.data.make_initializable_iterator(dataset)
    element, session = iterator.get_next(), observing.session()
    saver = v1.train.Saver([make_saveable(iterator)])
    session.run(iterator.initializer)
    session.run(element)
    path = saver.save(session, "./iterator", write_meta_graph=False)
    rest = drained(element)
    saver.restore(session, path)
    return rest, drained(element), [key for key, _ in tf.train.list_variables(path)]
