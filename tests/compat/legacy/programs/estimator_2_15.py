"""Estimator code as it was written for TensorFlow 2.15. Prints what it finds as JSON."""

import importlib
import json
import os

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"

import keras
import numpy as np
import tensorflow as tf
import tensorflow.estimator
from tensorflow.compat.v1 import estimator as estimator_v1
from tensorflow.compat.v1.estimator import tpu
from tensorflow.estimator import export
from tensorflow.python.estimator import estimator, model_fn
from tensorflow.python.estimator.canned import dnn
from tensorflow.python.estimator.export import export_output
from tensorflow.python.tpu import async_checkpoint, tpu_config, tpu_estimator
from tensorflow.python.training import training_ops

SAME = [
    (tensorflow.estimator.Estimator, estimator.EstimatorV2),
    (estimator_v1.Estimator, estimator.Estimator),
    (model_fn.EstimatorSpec, tf.estimator.EstimatorSpec),
    (tpu.TPUEstimator, tpu_estimator.TPUEstimator),
    (tpu.TPUConfig, tpu_config.TPUConfig),
    (export.PredictOutput, export_output.PredictOutput),
    (dnn.DNNClassifierV2, tf.estimator.DNNClassifier),
    (keras.layers.Dense, tf.keras.layers.Dense),
    (importlib.import_module("keras.layers").Dense, tf.keras.layers.Dense),
    (async_checkpoint.AsyncCheckpointSaverHook.__base__, tf.estimator.CheckpointSaverHook),
    (training_ops.resource_apply_adam.__name__, "resource_apply_adam"),
    (np.product([2, 3]), 6),
]

X = np.random.default_rng(0).normal(size=(256, 2)).astype("f")
COLOUR = np.where(X[:, 1] > 0, "red", "blue")
Y = np.int32((X[:, 0] > 0) & (COLOUR == "red"))
CONFIG = tf.estimator.RunConfig(tf_random_seed=0)
keras.utils.set_random_seed(0)


def batches(features):
    return lambda: tf.data.Dataset.from_tensor_slices((features, Y)).batch(64)


class CountSteps(tf.estimator.SessionRunHook):
    steps = 0

    def after_run(self, run_context, run_values):
        self.steps += 1


def canned():
    colour = tf.feature_column.categorical_column_with_vocabulary_list("colour", ["red", "blue"])
    columns = [tf.feature_column.numeric_column("x"), tf.feature_column.indicator_column(colour)]
    model = tf.estimator.DNNClassifier(
        [16],
        columns,
        "canned",
        optimizer=lambda: tf.keras.optimizers.legacy.Adam(0.05),
        config=CONFIG,
    )
    data, hook = batches({"x": X[:, 0], "colour": COLOUR}), CountSteps()
    spec = tf.feature_column.make_parse_example_spec(columns)
    exporter = tf.estimator.BestExporter(
        "best", export.build_parsing_serving_input_receiver_fn(spec)
    )
    metrics, (path,) = tf.estimator.train_and_evaluate(
        model,
        tf.estimator.TrainSpec(lambda: data().repeat(), max_steps=100, hooks=[hook]),
        tf.estimator.EvalSpec(data, exporters=exporter),
    )
    signatures = sorted(tf.saved_model.load(path.decode()).signatures)
    return {"accuracy": float(metrics["accuracy"]), "steps": hook.steps, "signatures": signatures}


def from_keras():
    model = keras.Sequential(
        [
            keras.Input([2], name="x"),
            keras.layers.Dense(16, "relu"),
            keras.layers.Dense(1, "sigmoid"),
        ]
    )
    model.compile(keras.optimizers.legacy.Adam(0.05), "binary_crossentropy", ["accuracy"])
    converted, data = (
        tf.keras.estimator.model_to_estimator(model, model_dir="keras", config=CONFIG),
        batches({"x": X}),
    )
    return float(converted.train(lambda: data().repeat(), steps=100).evaluate(data)["accuracy"])


print(
    json.dumps(
        {
            "different": [str(a) for a, b in SAME if a != b],
            "eager": tf.executing_eagerly(),
            "canned": canned(),
            "keras_accuracy": from_keras(),
        }
    )
)
