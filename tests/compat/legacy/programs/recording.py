"""Runs the cases of a 1.x program, and writes their results to a JSON file."""

import contextlib
import json
import sys
import zlib

import numpy as np
import tensorflow as tf

CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def numbers(name, shape):
    state = np.random.RandomState(zlib.crc32(name.encode()))
    return np.float32(state.uniform(-1, 1, shape))


def constant(*shape):
    return tf.constant(numbers("input", shape))


def run(outputs, steps=()):
    """Gives each weight values that depend on its name, so a wrong name gives wrong outputs."""
    with tf.Session() as session:
        session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        session.run(tf.tables_initializer())
        for variable in tf.trainable_variables():
            variable.load(numbers(variable.op.name, variable.shape.as_list()), session)
        for step in steps:
            session.run(step)
        return {
            "outputs": session.run(outputs),
            "variables": session.run({each.op.name: each for each in tf.global_variables()}),
        }


def with_gradients(outputs, *inputs):
    """Also returns a fingerprint of the gradient for each input and weight."""
    floats = [each for each in tf.nest.flatten(outputs) if each.dtype.is_floating]
    total = tf.add_n([tf.reduce_sum(tf.sin(each)) for each in floats])
    found = tf.gradients(total, [*inputs, *tf.trainable_variables()])
    found = [tf.reshape(tf.convert_to_tensor(each), [-1]) for each in found if each is not None]
    sums = [tf.reduce_sum(each * tf.cos(tf.to_float(tf.range(tf.size(each))))) for each in found]
    result = run([outputs, sums])
    return result["outputs"], {name: x.shape for name, x in result["variables"].items()}


def plain(value):
    return value.decode() if isinstance(value, bytes) else value.tolist()


def main(module, fresh_start=None):
    """Runs a module's cases, or those that follow the output file on the command line."""
    results = {}
    for name in sys.argv[2:] or [x for x in CASES if CASES[x].__module__ == module]:
        if fresh_start:
            fresh_start()
        with contextlib.nullcontext() if fresh_start else tf.Graph().as_default():
            results[name] = CASES[name]()
    lines = [
        f"{json.dumps(name)}: {json.dumps(each, default=plain)}" for name, each in results.items()
    ]
    with open(sys.argv[1], "w") as file:
        file.write("{\n" + ",\n".join(lines) + "\n}\n")
