"""TF-Slim's own ResNet-50 on 64x64 images. No rewrite was tuned to it."""

import importlib

import numpy as np
import tensorflow.compat.v1 as tf

from benchmarks.speed.jobs import classifier

BATCH, STEPS, LARGE_BATCH = 16, 14, 32
OPERATIONS = 6 * BATCH * 3.5e9 * (64 / 224) ** 2  # 3.5e9 multiplications for 224x224 pixels.

if tf.__version__.startswith("2.15"):  # It looks for this class in a module that does not exist.
    normalization = importlib.import_module("tensorflow.python.layers.normalization")
    normalization.BatchNormalization = tf.layers.BatchNormalization


def write_data(path):
    with open(path, "wb") as file:
        np.save(file, np.random.RandomState(0).randint(0, 256, (64, 64, 64, 3), np.uint8))


def examples(path, batch_size, training):
    images = np.load(path)
    rows = tf.data.Dataset.from_tensor_slices((images, np.arange(len(images)) % 10))
    rows = rows.map(lambda image, label: ({"image": tf.cast(image, tf.float32) / 255}, label))
    return rows.repeat(1000).batch(batch_size)


def _model_fn(features, labels, mode):
    import tf_slim
    from tf_slim.nets import resnet_v2

    training = mode == tf.estimator.ModeKeys.TRAIN
    with tf_slim.arg_scope(resnet_v2.resnet_arg_scope()):
        logits, _ = resnet_v2.resnet_v2_50(features["image"], 10, is_training=training)
    optimizer = tf.train.MomentumOptimizer(0.001, 0.9)
    return classifier.spec(mode, tf.reshape(logits, [-1, 10]), labels, optimizer)


def estimator(folder):
    return tf.estimator.Estimator(_model_fn, folder)
