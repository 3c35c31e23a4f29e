"""DeepFM with 26 hashed tables and Adam, on records that are parsed one by one."""

import numpy as np
import tensorflow.compat.v1 as tf

BATCH, STEPS, LARGE_BATCH = 512, 150, 4096
OPERATIONS = 6 * BATCH * (429 * 256 + 256 * 128 + 128 * 64)
NUMBERS = [f"I{index}" for index in range(13)]
WORDS = [f"C{index}" for index in range(26)]
BUCKETS, WIDTH = 20_000, 16


def write_data(path):
    random = np.random.RandomState(0)
    with tf.io.TFRecordWriter(path) as writer:
        for _ in range(8192):
            example = tf.train.Example()
            feature = example.features.feature
            for name, value in zip(NUMBERS, random.rand(len(NUMBERS))):
                feature[name].float_list.value.append(value)
            for name, value in zip(WORDS, random.zipf(1.2, len(WORDS))):
                feature[name].bytes_list.value.append(b"%08x" % value)
            feature["click"].float_list.value.append(random.rand() < 0.25)
            writer.write(example.SerializeToString())


def examples(path, batch_size, training):
    spec = {name: tf.FixedLenFeature([], tf.float32) for name in [*NUMBERS, "click"]}
    spec.update({name: tf.FixedLenFeature([], tf.string) for name in WORDS})

    def parse(record):
        features = tf.parse_single_example(record, spec)
        click = features.pop("click")
        return features, click

    records = tf.data.TFRecordDataset(path).map(parse, num_parallel_calls=4)
    if training:
        records = records.shuffle(4096)
    return records.repeat(1000).batch(batch_size).prefetch(1)


def _model_fn(features, labels, mode):
    weights, vectors = [], []
    for name in WORDS:
        ids = tf.strings.to_hash_bucket_fast(features[name], BUCKETS)
        weights.append(tf.nn.embedding_lookup(tf.get_variable(f"{name}/w", [BUCKETS, 1]), ids))
        vectors.append(tf.nn.embedding_lookup(tf.get_variable(f"{name}/v", [BUCKETS, WIDTH]), ids))
    numbers, vectors = tf.stack([features[name] for name in NUMBERS], 1), tf.stack(vectors, 1)
    pairs = tf.square(tf.reduce_sum(vectors, 1)) - tf.reduce_sum(tf.square(vectors), 1)
    deep = tf.concat([tf.layers.flatten(vectors), numbers], 1)
    for units in (256, 128, 64):
        deep = tf.layers.dense(deep, units, tf.nn.relu)
    logits = tf.add_n([*weights, tf.layers.dense(numbers, 1), tf.layers.dense(deep, 1)])
    logits = logits[:, 0] + 0.5 * tf.reduce_sum(pairs, 1)
    if mode == tf.estimator.ModeKeys.PREDICT:
        return tf.estimator.EstimatorSpec(mode, {"click": tf.sigmoid(logits)})
    loss = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(labels=labels, logits=logits))
    if mode == tf.estimator.ModeKeys.EVAL:
        metrics = {"auc": tf.metrics.auc(labels, tf.sigmoid(logits))}
        return tf.estimator.EstimatorSpec(mode, loss=loss, eval_metric_ops=metrics)
    step = tf.train.AdamOptimizer(1e-3).minimize(loss, tf.train.get_global_step())
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step)


def estimator(folder):
    return tf.estimator.Estimator(_model_fn, folder)
