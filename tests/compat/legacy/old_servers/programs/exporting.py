"""Runs a program's cases, each of which writes exports and notes the answers that they must give.

The answers come from the program's own graph, which is not rewritten.
"""

import os
import pickle
import sys

import numpy as np
import tensorflow as tf

CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def note(name, path, outputs, feeds, answers):
    """Writes what `serve` needs, without arrays, as an old NumPy cannot read today's."""
    feeds = {key: np.asarray(x, object).tolist() for key, x in feeds.items()}
    answers = {key: (np.shape(x), np.ravel(x).tolist()) for key, x in answers.items()}
    with open(f"{name}.pickle", "wb") as file:
        pickle.dump((os.fsdecode(path), outputs, feeds, answers), file, protocol=3)


def export_estimator(name, estimator, receiver_fn, feeds, signature="predict"):
    def input_fn(params):
        receiver = receiver_fn()
        given = receiver.receiver_tensors
        hook.feeds = {given[key]: value for key, value in feeds.items()}
        return receiver.features

    hook = tf.train.FeedFnHook(lambda: hook.feeds)
    answers = next(estimator.predict(input_fn, hooks=[hook], yield_single_examples=False))
    note(name, estimator.export_saved_model(name, receiver_fn), signature, feeds, answers)


def export_graph(name, outputs, **fed):
    """`fed` has a placeholder and its value for each input."""
    with tf.Session() as session:
        session.run([tf.global_variables_initializer(), tf.tables_initializer()])
        answers = session.run(outputs, dict(fed.values()))
        inputs = {key: tensor for key, (tensor, _) in fed.items()}
        before = session.graph.as_graph_def().node
        tf.saved_model.simple_save(session, name, inputs, outputs, tf.tables_initializer())
        assert session.graph.as_graph_def().node[: len(before)] == before[:]
    note(name, name, "serving_default", {key: x for key, (_, x) in fed.items()}, answers)


def examples(**columns):
    """Serializes an Example for each row. A cell is a list of bytes, floats or integers."""
    rows = []
    for cells in zip(*columns.values()):
        row = tf.train.Example()
        for name, cell in zip(columns, cells):
            if cell:
                kind = {bytes: "bytes_list", float: "float_list", int: "int64_list"}[type(cell[0])]
                getattr(row.features.feature[name], kind).value.extend(cell)
        rows.append(row.SerializeToString())
    return rows


def main():
    for name in sys.argv[1:] or CASES:
        with tf.Graph().as_default():
            CASES[name]()
