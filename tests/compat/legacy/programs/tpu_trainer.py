"""A TPUEstimator trainer as they were written for TensorFlow 1.x."""

import numpy as np
import tensorflow as tf
from tensorflow.contrib import summary
from tensorflow.contrib.cluster_resolver import TPUClusterResolver
from tensorflow.contrib.tpu.python.tpu import async_checkpoint, tpu_config, tpu_estimator
from tensorflow.contrib.tpu.python.tpu.tpu_optimizer import CrossShardOptimizer
from tensorflow.python.estimator import estimator

tf.flags.DEFINE_string("model_dir", None, "Where the checkpoints are.")
tf.flags.DEFINE_string("tpu", None, "The TPU, if any.")
tf.flags.DEFINE_integer("steps", 4, "The step at which to stop.")
FLAGS = tf.flags.FLAGS


def input_fn(params):
    x = np.float32(np.random.RandomState(0).normal(size=(8, 3)))
    dataset = tf.data.Dataset.from_tensor_slices((x, x[:, :1] * x[:, 1:2])).repeat()
    return dataset.apply(tf.contrib.data.batch_and_drop_remainder(params.batch_size))


def host_call(step, loss):
    with summary.create_file_writer(
        FLAGS.model_dir
    ).as_default(), summary.always_record_summaries():
        summary.scalar("mean_loss", tf.reduce_mean(loss), step=step[0])
        return summary.all_summary_ops()


def model_fn(features, labels, mode, params):
    hidden = tf.contrib.layers.layer_norm(tf.layers.dense(features, params.width, tf.tanh))
    loss = tf.losses.mean_squared_error(labels, tf.contrib.layers.fully_connected(hidden, 1, None))
    optimizer = tf.contrib.opt.LARSOptimizer(0.5, eeta=0.05)
    optimizer = CrossShardOptimizer(optimizer) if params.use_tpu else optimizer
    train_op = optimizer.minimize(loss, tf.train.get_global_step())
    with tf.control_dependencies([train_op]):
        step = tf.train.get_global_step().read_value()
    return tpu_estimator.TPUEstimatorSpec(
        mode, loss=loss, train_op=train_op, host_call=(host_call, [step[None], loss[None]])
    )


def main(_):
    config = tpu_config.RunConfig(
        cluster=TPUClusterResolver(FLAGS.tpu) if FLAGS.tpu else None,
        model_dir=FLAGS.model_dir,
        tf_random_seed=1,
    )
    model = tpu_estimator.TPUEstimator(
        model_fn,
        config=config,
        params=tf.contrib.training.HParams(width=4),
        use_tpu=bool(FLAGS.tpu),
        train_batch_size=8,
    )
    saver = async_checkpoint.AsyncCheckpointSaverHook(FLAGS.model_dir, save_steps=100)
    model.train(input_fn, max_steps=FLAGS.steps, hooks=[saver] if FLAGS.tpu else [])
    print("step", estimator._load_global_step_from_checkpoint_dir(FLAGS.model_dir))


if __name__ == "__main__":
    tf.app.run()
