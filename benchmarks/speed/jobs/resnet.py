"""A 14-layer ResNet with batch norm, on CIFAR-like records that are cropped and flipped."""

import numpy as np
import tensorflow.compat.v1 as tf

from benchmarks.speed.jobs import classifier

BATCH, STEPS, LARGE_BATCH = 128, 20, 256
OPERATIONS = 6 * BATCH * 11.3 * 1024 * 144 * 16  # As many as 11.3 of the second convolution.
RECORD_BYTES = 1 + 3 * 32 * 32


def write_data(path):
    records = np.random.RandomState(0).randint(0, 256, (10_000, RECORD_BYTES), np.uint8)
    records[:, 0] %= 10
    records.tofile(path)


def examples(path, batch_size, training):
    def parse(record):
        values = tf.decode_raw(record, tf.uint8)
        image = tf.cast(tf.transpose(tf.reshape(values[1:], [3, 32, 32]), [1, 2, 0]), tf.float32)
        if training:
            image = tf.random_crop(tf.image.resize_with_crop_or_pad(image, 40, 40), [32, 32, 3])
            image = tf.image.random_flip_left_right(image)
        return {"image": tf.image.per_image_standardization(image)}, tf.cast(values[0], tf.int32)

    records = tf.data.FixedLengthRecordDataset(path, RECORD_BYTES)
    if training:
        records = records.shuffle(5000)
    return records.repeat(1000).map(parse, num_parallel_calls=4).batch(batch_size).prefetch(2)


def _model_fn(features, labels, mode):
    def normalized_convolution(x, filters, size, stride):
        x = tf.layers.conv2d(x, filters, size, stride, "same", use_bias=False)
        return tf.layers.batch_normalization(x, training=mode == tf.estimator.ModeKeys.TRAIN)

    x = tf.nn.relu(normalized_convolution(features["image"], 16, 3, 1))
    for filters, stride in ((16, 1), (16, 1), (32, 2), (32, 1), (64, 2), (64, 1)):
        shortcut = x if stride == 1 else normalized_convolution(x, filters, 1, stride)
        x = tf.nn.relu(normalized_convolution(x, filters, 3, stride))
        x = tf.nn.relu(normalized_convolution(x, filters, 3, 1) + shortcut)
    logits = tf.layers.dense(tf.reduce_mean(x, [1, 2]), 10)
    return classifier.spec(mode, logits, labels, tf.train.MomentumOptimizer(0.1, 0.9), 2e-4)


def estimator(folder):
    return tf.estimator.Estimator(_model_fn, folder)
