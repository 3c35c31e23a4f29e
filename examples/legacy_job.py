"""A TPUEstimator script as they were written for TensorFlow 1.x. It knows nothing of estimator-kit.

It learns which of four numbers is the largest, on a Cloud TPU that it names.
"""

import numpy as np
import tensorflow as tf

tf.flags.DEFINE_string("tpu", "my-old-tpu", "The Cloud TPU's name.")
tf.flags.DEFINE_string("model_dir", "legacy", "The folder for checkpoints.")
FLAGS = tf.flags.FLAGS


def input_fn_builder(seed):
    def input_fn(params):
        numbers = np.random.RandomState(seed).randn(1024, 4).astype(np.float32)
        labels = numbers.argmax(axis=1).astype(np.int32)
        dataset = tf.data.Dataset.from_tensor_slices((numbers, labels)).repeat()
        return dataset.batch(params["batch_size"], drop_remainder=True)

    return input_fn


def metric_fn(labels, logits):
    return {"accuracy": tf.metrics.accuracy(labels, tf.argmax(logits, axis=1))}


def model_fn(features, labels, mode, params):
    hidden = tf.contrib.layers.fully_connected(features, 32)
    logits = tf.layers.dense(hidden, 4)
    loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
    if mode == tf.estimator.ModeKeys.EVAL:
        metrics = (metric_fn, [labels, logits])
        return tf.contrib.tpu.TPUEstimatorSpec(mode, loss=loss, eval_metrics=metrics)
    optimizer = tf.contrib.tpu.CrossShardOptimizer(tf.train.AdamOptimizer(0.01))
    train_op = optimizer.minimize(loss, tf.train.get_global_step())
    return tf.contrib.tpu.TPUEstimatorSpec(mode, loss=loss, train_op=train_op)


def main(_):
    tf.logging.set_verbosity(tf.logging.ERROR)
    config = tf.contrib.tpu.RunConfig(
        cluster=tf.contrib.cluster_resolver.TPUClusterResolver(FLAGS.tpu),
        model_dir=FLAGS.model_dir,
        tpu_config=tf.contrib.tpu.TPUConfig(iterations_per_loop=100),
    )
    estimator = tf.contrib.tpu.TPUEstimator(
        model_fn, config=config, train_batch_size=64, eval_batch_size=64
    )
    estimator.train(input_fn_builder(seed=0), max_steps=200)
    print(estimator.evaluate(input_fn_builder(seed=1), steps=16))


if __name__ == "__main__":
    tf.app.run()
