"""Trains and evaluates in a loop, predicts and exports, on a shuffled and augmented input.

`--plant` names what it does otherwise under estimator-kit.
"""

import argparse
import os
import random
import sys

import numpy as np
import tensorflow.compat.v1 as tf

parser = argparse.ArgumentParser()
parser.add_argument("--plant", default="")
parser.add_argument("--rounds", type=int, default=4)
FLAGS = parser.parse_args()
STEPS_PER_ROUND = 250


def planted(name):
    return name in FLAGS.plant.split(",") and "estimator_kit" in sys.modules


WORDS = ["red", "green", "blue", "grey"]
with open("words.txt", "w") as file:
    file.write("\n".join(WORDS + ["pink"] * planted("asset")))
X = np.float32(np.random.normal(size=(24, 3)))
COLOURS = np.array([random.choice(WORDS) for _ in X])
Y = np.int32(X.sum(1) > 0)
COLUMNS = [
    tf.feature_column.numeric_column("x", 3),
    tf.feature_column.embedding_column(
        tf.feature_column.categorical_column_with_vocabulary_file("colour", "words.txt", 4), 2
    ),
]


def augment(features, label):
    noise = tf.random.uniform([3], 0, 0.11 if planted("augmentation") else 0.1)
    return {**features, "x": features["x"] + noise}, label


def train_input_fn():
    rows = tf.data.Dataset.from_tensor_slices(({"x": X, "colour": COLOURS}, Y))
    return rows.shuffle(24).map(augment, num_parallel_calls=4).repeat().batch(8).prefetch(2)


def eval_input_fn():
    def generate():
        for index in range(21 if planted("short") else 24):
            yield {"x": X[index] + np.random.rand(3), "colour": COLOURS[index]}, Y[index]

    types = {"x": tf.float32, "colour": tf.string}, tf.int32
    return tf.data.Dataset.from_generator(generate, types, ({"x": [3], "colour": []}, [])).batch(3)


def model_fn(features, labels, mode):
    start = tf.truncated_normal_initializer(stddev=0.6 if planted("initializer") else 0.5)
    x = tf.feature_column.input_layer(features, COLUMNS)
    x = tf.layers.dense(x, 6, kernel_initializer=start, name="hidden")
    x = tf.layers.batch_normalization(x, training=mode == "train")  # The bias gets no gradient.
    x = tf.layers.dropout(tf.nn.relu(x), 0.25, training=mode == "train")
    logits = tf.layers.dense(x, 2, name="last")
    if mode == "infer":
        scores = tf.nn.softmax(logits * (1.01 if planted("prediction") else 1))
        return tf.estimator.EstimatorSpec(mode, {"scores": scores, "class": tf.argmax(logits, 1)})
    loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
    if mode == "eval":
        metric = tf.metrics.mean(logits[:, int(planted("metric"))])
        return tf.estimator.EstimatorSpec(mode, loss=loss, eval_metric_ops={"logit": metric})
    step = tf.train.get_global_step()
    epoch = tf.cast(step, tf.float32) / 30
    rate = 1e-4 * tf.where(epoch < (6 if planted("schedule") else 5), 1.0, 0.1)
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        train_op = tf.train.AdamOptimizer(rate).minimize(loss, step)
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train_op)


class StopWhenTired(tf.train.SessionRunHook):
    def __init__(self, runs):
        self.runs_left = runs

    def after_run(self, context, values):
        self.runs_left -= 1
        if self.runs_left <= 0:
            context.request_stop()


estimator = tf.estimator.Estimator(model_fn, "model")
step = 0
while step < FLAGS.rounds * STEPS_PER_ROUND:
    hook = StopWhenTired(240 if planted("hook") else 400)
    estimator.train(train_input_fn, steps=STEPS_PER_ROUND, hooks=[hook])
    step = estimator.evaluate(eval_input_fn)["global_step"]
if planted("crash"):
    raise KeyError("only here")

queued = tf.estimator.inputs.numpy_input_fn({"x": X, "colour": COLOURS}, None, 3, shuffle=True)
assert len(list(estimator.predict(queued))) == len(X)
spec = tf.feature_column.make_parse_example_spec(COLUMNS)
path = estimator.export_saved_model(
    "exports", tf.estimator.export.build_parsing_serving_input_receiver_fn(spec)
)
assert os.path.exists(os.path.join(path, b"saved_model.pb"))
