"""Sends functions that mention `tf` and `keras` to real workers, and prints their answers."""

import json
import os
import subprocess
import sys

import joblib
import keras
import tensorflow as tf
from joblib.externals.loky.backend import reduction
from tensorflow.keras import layers


def trial(x):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        square = session.run(tf.square(layers.ReLU()(keras.backend.constant(x))))
    return [float(square), hasattr(tf, "contrib"), keras.layers.Dense.__module__.split(".")[1]]


def in_a_stranger(x):
    """Runs it in a process that has inherited nothing, as the workers of a cluster have not."""
    environment = {name: each for name, each in os.environ.items() if name != "ESTIMATOR_KIT"}
    code = f"import json, pickle, sys; print(json.dumps(pickle.load(sys.stdin.buffer)({x})))"
    command = [sys.executable, "-c", code]
    answer = subprocess.check_output(command, input=bytes(reduction.dumps(trial)), env=environment)
    return json.loads(answer)


if __name__ == "__main__":
    (in_a_child,) = joblib.Parallel(2)([joblib.delayed(trial)(3.0)])
    print(json.dumps([trial(2.0), in_a_child, in_a_stranger(4.0)]))
