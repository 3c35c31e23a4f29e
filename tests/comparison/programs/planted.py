"""A small TPUEstimator. `--plant` names what it does otherwise under estimator-kit or on a TPU."""

import argparse
import os
import sys

import numpy as np
import tensorflow.compat.v1 as tf
import tensorflow.compat.v2 as v2

parser = argparse.ArgumentParser()
parser.add_argument("--plant", default="")
parser.add_argument("--calls", default="train,evaluate,predict")
parser.add_argument("--transpose", action="store_true")
parser.add_argument("--sum", action="store_true")
parser.add_argument("--input-mode", default="PER_HOST_V1")
FLAGS = parser.parse_args()
tpu = tf.estimator.tpu
X = np.random.normal(size=(64, 3)).astype("f")


def planted(name):
    return name in FLAGS.plant.split(",") and "estimator_kit" in sys.modules


def host_fn(loss):
    with v2.summary.create_file_writer("model").as_default():
        return [v2.summary.scalar("loss", loss[0], step=0)]


def model_fn(features, labels, mode, params):
    is_training = mode == tf.estimator.ModeKeys.TRAIN
    x = tf.transpose(features["x"]) if FLAGS.transpose else features["x"]
    x = tf.layers.dense(x, 6, tf.tanh, name="renamed" if planted("name") else "hidden")
    x = tf.layers.dropout(x, 0.45 if planted("dropout") else 0.25, training=is_training)
    x = tf.layers.batch_normalization(x, training=is_training)
    x -= 0.5 * tf.tpu.cross_replica_sum(tf.reduce_mean(x, 0)) / 4
    gain = tf.get_variable("gain", [6], initializer=tf.ones_initializer())
    if is_training:
        x = tf.transpose(tf.transpose(x) + 0.1 * tf.random.normal([6, x.shape[0]]))
        gain = gain + 0.1 * tf.random.truncated_normal([6])
    y = tf.layers.dense(x * gain, 1, name="last")[:, 0]
    if mode == tf.estimator.ModeKeys.PREDICT:
        return tpu.TPUEstimatorSpec(mode, {"y": y})
    loss, step = tf.losses.mean_squared_error(labels, y), tf.train.get_global_step()
    if not is_training:
        metric = tf.metrics.mean_absolute_error
        return tpu.TPUEstimatorSpec(
            mode, loss=loss, eval_metrics=(lambda *x: {"error": metric(*x)}, [labels, y])
        )
    rate = 1e-7 if planted("small_rate") else 7e-7 if "small_rate" in FLAGS.plant else 0.1
    reduction = tf.losses.Reduction.SUM if FLAGS.sum else tf.losses.Reduction.MEAN
    optimizer = tf.tpu.CrossShardOptimizer(tf.train.MomentumOptimizer(rate, 0.5), reduction)
    gradients = optimizer.compute_gradients(loss)
    if FLAGS.plant == "on_the_tpu" and "ESTIMATOR_KIT_TPU" in os.environ:
        factor = 1 + tf.cast(step.read_value() >= 2, tf.float32)
        gradients = [(g * factor if "last/bias" in v.name else g, v) for g, v in gradients]
    updates = tf.get_collection(tf.GraphKeys.UPDATE_OPS)
    hooks = [] if params["use_tpu"] else [tf.train.CheckpointSaverHook("model", save_steps=1)]
    return tpu.TPUEstimatorSpec(
        mode,
        loss=loss,
        train_op=tf.group(optimizer.apply_gradients(gradients, step), *updates),
        training_hooks=hooks,
        host_call=(host_fn, [loss[None]]),
    )


def input_fn(params):
    rows = tf.data.Dataset.from_tensor_slices(({"x": X}, X.sum(1))).shuffle(64).repeat()
    batches = rows.batch(params["batch_size"], True)
    if FLAGS.input_mode == "PER_SHARD_V1":
        return tf.data.make_one_shot_iterator(batches).get_next()
    return (
        batches.map(lambda x, y: ({"x": tf.transpose(x["x"])}, y)) if FLAGS.transpose else batches
    )


def ten_rows(params):
    return tf.data.Dataset.from_tensor_slices({"x": X[:10]}).batch(params["batch_size"])


resolver = tf.distribute.cluster_resolver.TPUClusterResolver("my-tpu", "my-zone", "my-project")
mode = getattr(tpu.InputPipelineConfig, FLAGS.input_mode)
loops = tpu.TPUConfig(iterations_per_loop=50, per_host_input_for_training=mode)
config = tpu.RunConfig(cluster=resolver, model_dir="model", tpu_config=loops)
sizes = {"train_batch_size": 16, "eval_batch_size": 8, "predict_batch_size": 8}
estimator = tpu.TPUEstimator(model_fn, config=config, **sizes)
if "train" in FLAGS.calls:
    estimator.train(input_fn, steps=44 if planted("limit") else 100)
if "evaluate" in FLAGS.calls:
    estimator.evaluate(input_fn, steps=100)
if "predict" in FLAGS.calls:
    assert len(list(estimator.predict(ten_rows))) == 10
if "peek" in FLAGS.calls:
    left_open = estimator.predict(input_fn)
    next(left_open)
