"""Lets one expression take several steps, in a graph or eagerly."""

import numpy as np
import tensorflow as tf

from tests.differential import observing

__all__ = [
    "api", "attributes", "eagerly", "fields", "in_new_graph", "inside", "queued", "raised", "run",
    "then", "var",
]  # fmt: skip

v1 = tf.compat.v1


def api():
    """Returns the namespace that the call is written in."""
    return tf if tf.executing_eagerly() else v1


def then(value, function):
    return function(value)


def inside(manager, function):
    """Calls a function within a `with` block, and gives it what the block binds."""
    with manager as bound:
        return function(bound)


def in_new_graph(function):
    with tf.Graph().as_default():
        return function()


def eagerly(function):
    """Returns what a function gives to 1.x code that has turned eager execution on."""
    from tensorflow.python.eager import context

    with context.eager_mode():
        return run(function())


def run(*steps):
    """Returns the values of tensors, which it computes one after the other."""
    if tf.executing_eagerly():
        return tf.nest.map_structure(_eager_value, list(steps), expand_composites=False)
    return [observing.session().run(each) for each in steps]


def _eager_value(value):
    return value.numpy() if isinstance(value, (tf.Tensor, tf.Variable)) else value


def raised(function):
    """Returns the name of the error that a program would have to catch, or else the answer."""
    try:
        return function()
    except Exception as error:
        return type(error).__name__


def attributes(value, names):
    """Returns these attributes, having called those that are methods."""
    found = {name: getattr(value, name) for name in names.split()}
    return {name: x() if hasattr(x, "__self__") else x for name, x in found.items()}


def var(value, name="v", **options):
    """Returns a variable that starts with this value."""
    return api().Variable(value, name=name, trainable=False, **options)


def queued(fetches, times=4):
    """Starts the queue runners, and fetches until that many times or the end."""
    session, coordinator, found = observing.session(), v1.train.Coordinator(), []
    threads = v1.train.start_queue_runners(session, coordinator)
    try:
        for _ in range(times):
            found.append(session.run(fetches))
    except tf.errors.OutOfRangeError:
        found.append("the end")
    coordinator.request_stop()
    coordinator.join(threads)
    return found


def fields(message, without=("wall_time", "source_metadata")):
    """Returns the fields that are set in a protocol buffer, or in a serialized Summary."""
    if isinstance(message, bytes):
        message = v1.Summary.FromString(message)
    return {
        x.name: _field(value, without) for x, value in message.ListFields() if x.name not in without
    }


def _field(value, without):
    if hasattr(value, "ListFields"):
        return fields(value, without)
    if isinstance(value, (bool, int, float, str, bytes)):
        return value
    if hasattr(value, "keys"):
        return {key: _field(value[key], without) for key in value}
    parts = [_field(each, without) for each in value]
    return np.array(parts) if isinstance(parts[0], float) else parts
