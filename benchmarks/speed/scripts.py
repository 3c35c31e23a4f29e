"""Unchanged scripts, for any TensorFlow from 1.15 on. Only ESTIMATOR_KIT brings us in."""

import numpy as np
import tensorflow.compat.v1 as tf

from benchmarks.speed import readings
from benchmarks.speed.stock import evaluate_often, train

__all__ = ["evaluate_often", "train", "wide_and_deep"]


def wide_and_deep(folder, batch_size, steps, interval):
    random, columns = np.random.default_rng(0), tf.feature_column
    words = {name: random.integers(0, 500, 4096).astype("S") for name in ("town", "job", "device")}
    numbers = {name: random.random(4096, np.float32) for name in ("age", "income")}
    hashed = [columns.categorical_column_with_hash_bucket(name, 1000) for name in words]
    crossed = [columns.crossed_column([name, "device"], 10_000) for name in ("town", "job")]
    deep = [
        *map(columns.numeric_column, numbers),
        *(columns.embedding_column(x, 8) for x in hashed),
    ]
    config = tf.estimator.RunConfig(folder, save_summary_steps=interval)
    estimator = tf.estimator.DNNLinearCombinedClassifier(
        None, hashed + crossed, dnn_feature_columns=deep, dnn_hidden_units=[64, 32], config=config
    )

    def input_fn():
        rows = tf.data.Dataset.from_tensor_slices(
            ({**words, **numbers}, random.integers(0, 2, 4096))
        )
        return rows.shuffle(4096).repeat().batch(batch_size).prefetch(2)

    estimator.train(input_fn, max_steps=steps)
    return {"speed": readings.of_training(folder, interval)["speed"]}
